add_executable(sweep_tests
  sweep/dispatch_test.cpp sweep/run_folder_test.cpp sweep/sweep_file_test.cpp
  sweep/upstream_test.cpp)
set_target_properties(sweep_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(sweep_tests PRIVATE -O0)
target_link_libraries(sweep_tests PRIVATE warpjudge_sweep GTest::gtest_main)
add_test(NAME sweep_tests COMMAND sweep_tests --gtest_brief=1)
