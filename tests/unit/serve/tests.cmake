add_executable(warpjudge_serve_tests
  serve/access_test.cpp serve/mcp_test.cpp serve/queue_test.cpp serve/service_test.cpp)
set_target_properties(warpjudge_serve_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpjudge_serve_tests PRIVATE -O0)
target_link_libraries(warpjudge_serve_tests PRIVATE warpjudge_serve GTest::gtest_main)
add_test(NAME warpjudge_serve_tests COMMAND warpjudge_serve_tests --gtest_brief=1)
