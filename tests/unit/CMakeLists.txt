find_package(GTest REQUIRED)

# A program of tests, compiled as one unit like the code that it tests.
function(warpjudge_test_program name)
  cmake_parse_arguments(program "" "" "FOLDERS;LINKS" ${ARGN})
  list(TRANSFORM program_FOLDERS APPEND /*_test.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${program_FOLDERS})
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE WARPJUDGE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_link_libraries(${name} PRIVATE ${program_LINKS} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

warpjudge_test_program(core_tests FOLDERS . LINKS warpjudge_cli warpjudge_device)
warpjudge_test_program(stage_tests FOLDERS judge LINKS warpjudge_tune)
set_tests_properties(stage_tests PROPERTIES
  ENVIRONMENT "WARPJUDGE_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache;WARPJUDGE_PYTHON=false")
warpjudge_test_program(agent_tests FOLDERS agent models LINKS warpjudge_agent)
warpjudge_test_program(capture_tests FOLDERS capture LINKS warpjudge_capture)
warpjudge_test_program(serve_tests FOLDERS serve LINKS warpjudge_serve)
warpjudge_test_program(sweep_tests FOLDERS report sweep LINKS warpjudge_report warpjudge_sweep)
add_executable(interval_coverage EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/interval_coverage.cpp)
target_link_libraries(interval_coverage PRIVATE warpjudge_scores)

# A program of its own, since a process can hold only one CUPTI.
if(WARPJUDGE_CUDA AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.6)
  add_library(cupti.fake SHARED cupti/fake_cupti.cpp)
  set_target_properties(cupti.fake PROPERTIES CXX_VISIBILITY_PRESET default)
  target_include_directories(cupti.fake SYSTEM PRIVATE ${CUPTI_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  warpjudge_test_program(cupti_tests FOLDERS cupti LINKS warpjudge_device cupti.fake)
endif()
