add_executable(report_tests
  report/code_test.cpp report/page_test.cpp report/plot_test.cpp report/scores_test.cpp)
set_target_properties(report_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(report_tests PRIVATE -O0)
target_compile_definitions(report_tests PRIVATE
  WARPJUDGE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(report_tests PRIVATE warpjudge_report warpjudge_profile GTest::gtest_main)
add_test(NAME report_tests COMMAND report_tests --gtest_brief=1)
