add_executable(warpjudge_models_tests
  models/access_test.cpp models/dialects_test.cpp models/event_stream_test.cpp
  models/failure_test.cpp models/redaction_test.cpp)
set_target_properties(warpjudge_models_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpjudge_models_tests PRIVATE -O0)
target_link_libraries(warpjudge_models_tests PRIVATE warpjudge_models GTest::gtest_main)
add_test(NAME warpjudge_models_tests COMMAND warpjudge_models_tests --gtest_brief=1)
