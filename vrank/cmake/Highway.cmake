# Provides hwy::hwy: the system's if there is one, or else a pinned release.
find_package(hwy 1.0.3 QUIET GLOBAL)
if(NOT hwy_FOUND)
  include(FetchContent)
  foreach(part CONTRIB EXAMPLES TESTS)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  set(BUILD_TESTING OFF)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  FetchContent_Declare(highway
    GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.0.3 GIT_SHALLOW ON
    BINARY_DIR ${PROJECT_BINARY_DIR}/highway SYSTEM)
  FetchContent_MakeAvailable(highway)
  set_target_properties(hwy PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
  if(NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
  endif()
endif()
