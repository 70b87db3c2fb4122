warpjudge_header_library(toml toml++/toml.h marzer/tomlplusplus v3.3.0)

warpjudge_layer(sweep
  SOURCES changes.cpp dispatch.cpp engine.cpp eval_results.cpp ledger.cpp plan.cpp popcorn_file.cpp
          problem_files.cpp rejudge.cpp run_folder.cpp run_text.cpp slurm.cpp sweep_file.cpp
          sweep_plan.cpp toml_section.cpp upstream_run.cpp
  LINKS warpjudge_agent warpjudge_display warpjudge_scores)
target_link_libraries(warpjudge_sweep PRIVATE headers::toml)

# Some of the suite's files are links to the problems beside it, and a wheel holds no links.
set(suite ${PROJECT_SOURCE_DIR}/problems/suite)
file(GLOB_RECURSE suite_problems RELATIVE ${suite} CONFIGURE_DEPENDS ${suite}/*.py)
foreach(problem IN LISTS suite_problems)
  file(REAL_PATH ${suite}/${problem} source)
  cmake_path(GET problem PARENT_PATH level)
  cmake_path(GET problem FILENAME name)
  install(FILES ${source} DESTINATION warpjudge/suite/${level} RENAME ${name} COMPONENT wheel)
endforeach()
