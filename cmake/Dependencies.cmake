# Each library comes from the system if it is there, and else from a pinned release. Configure with
# -DFETCHCONTENT_FULLY_DISCONNECTED=ON to forbid downloads.
include(FetchContent)

# All of these are used as headers, so an installed warpjudge does not need them. `headers` is their
# folder in the repository.
function(warpjudge_header_library name header repository tag headers)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES kainjow utf8cpp)
  set(folder ${${name}_INCLUDE_DIR})
  if(NOT folder)
    message(STATUS "No ${header} on this system: fetching ${repository} at ${tag}")
    # A subfolder that does not exist keeps the library's own build out of ours.
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git
                         GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${headers})
  endif()
  add_library(headers::${name} INTERFACE IMPORTED)
  target_include_directories(headers::${name} INTERFACE ${folder})
endfunction()

warpjudge_header_library(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2 include)
warpjudge_header_library(dlpack dlpack/dlpack.h dmlc/dlpack v0.6 include)
warpjudge_header_library(dtl dtl/dtl.hpp cubicdaiya/dtl v1.21 .)
warpjudge_header_library(fmt fmt/format.h fmtlib/fmt 9.1.0 include)
warpjudge_header_library(json nlohmann/json.hpp nlohmann/json v3.11.2 include)
warpjudge_header_library(mustache mustache.hpp kainjow/Mustache v4.1 .)
warpjudge_header_library(spdlog spdlog/spdlog.h gabime/spdlog v1.11.0 include)
warpjudge_header_library(toml toml++/toml.h marzer/tomlplusplus v3.3.0 include)
warpjudge_header_library(utf8 utf8.h nemtrif/utfcpp v3.2.3 source)
# libcurl is opened when a model is first asked, so that other commands neither need it nor wait for
# the thirty libraries that it brings.
warpjudge_header_library(curl curl/curl.h curl/curl curl-7_88_1 include)
target_compile_definitions(headers::fmt INTERFACE FMT_HEADER_ONLY)
target_compile_definitions(headers::spdlog INTERFACE SPDLOG_FMT_EXTERNAL)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)

# A library that must come from the system's `package`. The last arguments are the files to link.
function(warpjudge_system_library name package header)
  find_path(${name}_INCLUDE_DIR ${header})
  add_library(system::${name} INTERFACE IMPORTED)
  foreach(file IN LISTS ARGN)
    find_library(${file}_LIBRARY ${file})
    if(NOT ${name}_INCLUDE_DIR OR NOT ${file}_LIBRARY)
      message(FATAL_ERROR "${header} or its library is missing: install ${package}.")
    endif()
    target_link_libraries(system::${name} INTERFACE ${${file}_LIBRARY})
  endforeach()
  target_include_directories(system::${name} INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

# Linked dynamically: systemd needs it, so every host has it.
warpjudge_system_library(seccomp libseccomp-dev seccomp.h seccomp)
# Linked statically, so that an installed warpjudge does not need them.
warpjudge_system_library(libevent libevent-dev event2/http.h libevent_extra.a libevent_core.a)
warpjudge_system_library(sqlite libsqlite3-dev sqlite3.h libsqlite3.a)
warpjudge_system_library(yaml libyaml-cpp-dev yaml-cpp/yaml.h libyaml-cpp.a)
