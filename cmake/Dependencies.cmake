# Each library comes from the system if it is there, and else from a pinned release. Configure with
# -DFETCHCONTENT_FULLY_DISCONNECTED=ON to forbid downloads.
include(FetchContent)

# All of these are used as headers, so an installed warpjudge does not need them.
function(warpjudge_header_library name header repository tag)
  find_path(${name}_INCLUDE_DIR ${header})
  set(folder ${${name}_INCLUDE_DIR})
  if(NOT folder)
    message(STATUS "No ${header} on this system: fetching ${repository} at ${tag}")
    # A subfolder that does not exist keeps the library's own build out of ours.
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git
                         GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/include)
  endif()
  add_library(headers::${name} INTERFACE IMPORTED)
  target_include_directories(headers::${name} INTERFACE ${folder})
endfunction()

warpjudge_header_library(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2)
warpjudge_header_library(dlpack dlpack/dlpack.h dmlc/dlpack v0.6)
warpjudge_header_library(fmt fmt/format.h fmtlib/fmt 9.1.0)
warpjudge_header_library(json nlohmann/json.hpp nlohmann/json v3.11.2)
target_compile_definitions(headers::fmt INTERFACE FMT_HEADER_ONLY)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)

# Linked dynamically: systemd needs it, so every host has it.
find_path(seccomp_INCLUDE_DIR seccomp.h)
find_library(seccomp_LIBRARY seccomp)
if(NOT seccomp_INCLUDE_DIR OR NOT seccomp_LIBRARY)
  message(FATAL_ERROR "libseccomp 2.5 or later is missing: install libseccomp-dev.")
endif()
add_library(seccomp::seccomp INTERFACE IMPORTED)
target_include_directories(seccomp::seccomp INTERFACE ${seccomp_INCLUDE_DIR})
target_link_libraries(seccomp::seccomp INTERFACE ${seccomp_LIBRARY})
