if(NOT TARGET GTest::gtest_main)
  find_package(GTest QUIET)
endif()
if(NOT TARGET GTest::gtest_main)
  include(FetchContent)
  FetchContent_Declare(googletest
    GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.14.0 GIT_SHALLOW ON SYSTEM)
  FetchContent_MakeAvailable(googletest)
endif()

add_executable(vrank_tests cpu_test.cpp cuda_plan_test.cpp problem_test.cpp)
target_include_directories(vrank_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(vrank_tests PRIVATE vrank::vrank hwy::hwy GTest::gtest_main)
add_test(NAME vrank.units COMMAND vrank_tests)

# Gives the example a compile command, for editors and clang-tidy.
add_executable(vrank_example EXCLUDE_FROM_ALL ../example/federated_average.cpp)
target_link_libraries(vrank_example PRIVATE vrank::vrank)
add_test(NAME vrank.package COMMAND ${CMAKE_COMMAND}
  -D BUILD_DIR=${PROJECT_BINARY_DIR} -D EXAMPLE_DIR=${PROJECT_SOURCE_DIR}/example
  -D WORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/package -D CUDA_ROOT=${CUDAToolkit_BIN_DIR}/..
  -D COMPILER=${CMAKE_CXX_COMPILER} -D GENERATOR=${CMAKE_GENERATOR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/package_test.cmake)
