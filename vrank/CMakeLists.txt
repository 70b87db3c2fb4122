# vrank builds alone, or as a subdirectory of a larger project.
cmake_minimum_required(VERSION 3.25)
project(vrank VERSION 0.1.0 LANGUAGES CXX)

if(NOT DEFINED VRANK_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  string(COMPARE NOTEQUAL "${CMAKE_CUDA_COMPILER}" NOTFOUND nvcc_found)
  option(VRANK_CUDA "Build the CUDA kernels" ${nvcc_found})
endif()
option(VRANK_TESTS "Build vrank's tests" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(vrank STATIC
  core/overlap.cpp core/problem.cpp core/vrank.cpp
  cpu/plan.cpp cpu/run.cpp cpu/simd.cpp cpu/tile.cpp
  cuda/plan.cpp cuda/staggered_plan.cpp)
add_library(vrank::vrank ALIAS vrank)
set_target_properties(vrank PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(vrank PUBLIC cxx_std_20)
target_compile_definitions(vrank PRIVATE VRANK_CUDA=$<BOOL:${VRANK_CUDA}>)
target_include_directories(vrank
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(vrank PRIVATE OpenMP::OpenMP_CXX)
include(cmake/Highway.cmake)
# Processors without AVX2 take the portable loops. SVE's vectors cannot form arrays; NEON serves.
set_source_files_properties(cpu/simd.cpp PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

if(VRANK_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
    set(vrank_default_architectures ON)
  endif()
  enable_language(CUDA)
  if(vrank_default_architectures AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)  # Blackwell
  endif()
  find_package(CUDAToolkit 12 REQUIRED)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  target_sources(vrank PRIVATE cuda/launch.cu cuda/run.cpp)
  set_target_properties(vrank PROPERTIES
    CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_STANDARD 20)
  target_compile_options(vrank PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
  target_link_libraries(vrank PRIVATE CUDA::cudart_static)
endif()

include(cmake/Package.cmake)

if(VRANK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
