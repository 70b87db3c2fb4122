# Like warpjudge_header_library, for projects that keep their headers at their root.
function(warpjudge_rooted_library name header repository tag)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES kainjow)
  set(folder ${${name}_INCLUDE_DIR})
  if(NOT folder)
    message(STATUS "No ${header} on this system: fetching ${repository} at ${tag}")
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git
                         GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR})
  endif()
  add_library(headers::${name} INTERFACE IMPORTED)
  target_include_directories(headers::${name} INTERFACE ${folder})
endfunction()

warpjudge_rooted_library(dtl dtl/dtl.hpp cubicdaiya/dtl v1.21)
warpjudge_rooted_library(mustache mustache.hpp kainjow/Mustache v4.1)

# The program carries assets/ as entries of a table: {"name", R"asset(contents)asset"},
file(GLOB assets CONFIGURE_DEPENDS assets/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} contents)
  string(APPEND asset_entries "{\"${name}\", R\"asset(${contents})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT report_assets.inc CONTENT "@asset_entries@" @ONLY)

warpjudge_layer(report
  SOURCES card.cpp charts.cpp episode_page.cpp highlight.cpp html.cpp listing.cpp overview_page.cpp
          plot.cpp profile_cards.cpp report.cpp site.cpp trajectory_cards.cpp turns.cpp
          verdict_cards.cpp
  LINKS warpjudge_scores)
target_link_libraries(warpjudge_report PRIVATE headers::dtl headers::mustache)
target_include_directories(warpjudge_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
