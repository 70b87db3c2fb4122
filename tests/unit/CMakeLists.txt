find_package(GTest REQUIRED)

add_executable(warpjudge_tests
  activity_test.cpp cache_test.cpp channel_test.cpp compare_test.cpp decoder_fuzz_test.cpp
  diagnosis_test.cpp diagnostics_test.cpp file_watch_test.cpp files_test.cpp policy_test.cpp probe_test.cpp
  process_test.cpp report_test.cpp sandbox_test.cpp split_test.cpp statistics_test.cpp turn_test.cpp
  disassembly_test.cpp)
set_target_properties(warpjudge_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpjudge_tests PRIVATE -O0)
target_compile_definitions(warpjudge_tests PRIVATE
  WARPJUDGE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(warpjudge_tests PRIVATE warpjudge_cli warpjudge_device GTest::gtest_main)
add_test(NAME warpjudge_tests COMMAND warpjudge_tests --gtest_brief=1)

foreach(area agent models report serve sweep)
  include(${area}/tests.cmake OPTIONAL)
endforeach()
