# Links vrank to Highway, and provides hwy::hwy: the system's, or else a pinned release.
find_package(hwy 1.0.3 QUIET GLOBAL)
if(hwy_FOUND)
  target_link_libraries(vrank PRIVATE hwy::hwy)
  return()
endif()

include(FetchContent)
block()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  set(HWY_FORCE_STATIC_LIBS ON)
  foreach(part BUILD_TESTING HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL
          HWY_ENABLE_TESTS)
    set(${part} OFF CACHE BOOL "")
  endforeach()
  FetchContent_Declare(highway
    GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.0.3 GIT_SHALLOW ON SYSTEM)
  FetchContent_MakeAvailable(highway)
endblock()
add_library(hwy::hwy ALIAS hwy)
# Its few objects go into vrank's archive, so that the installed package does not need it.
target_link_libraries(vrank PRIVATE $<BUILD_INTERFACE:hwy>)
target_sources(vrank PRIVATE $<TARGET_OBJECTS:hwy>)
