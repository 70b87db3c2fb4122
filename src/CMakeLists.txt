# Most of the time to compile or lint a file goes into the JSON and fmt headers, so each target is
# compiled as one unit. That takes less than half the time.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# Not from the cache, or a wheel that is built after .ci/run would inherit its choice.
set(optimization -O2)
if(DEFINED ENV{WARPJUDGE_OPTIMIZATION})
  set(optimization $ENV{WARPJUDGE_OPTIMIZATION})
endif()
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:${optimization}>)

# One library a folder. Each may include only those that it links; tests/test_layers.py checks that.
function(warpjudge_layer name)
  cmake_parse_arguments(layer "" "" "FOLDERS;LINKS" ${ARGN})
  foreach(folder IN LISTS layer_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND all_sources ${sources})
  endforeach()
  add_library(warpjudge_${name} STATIC ${all_sources})
  target_link_libraries(warpjudge_${name} PUBLIC ${layer_LINKS})
endfunction()

warpjudge_layer(base FOLDERS base
  LINKS headers::fmt headers::json headers::utf8 OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(warpjudge_base PUBLIC .)
target_compile_definitions(warpjudge_base PUBLIC
  WARPJUDGE_VERSION="${PROJECT_VERSION}" $<$<BOOL:${WARPJUDGE_CUDA}>:WARPJUDGE_CUDA>)

warpjudge_layer(log FOLDERS log LINKS warpjudge_base headers::spdlog)

warpjudge_layer(verdict FOLDERS verdict LINKS warpjudge_base)

warpjudge_layer(language FOLDERS language LINKS warpjudge_base)

warpjudge_layer(sandbox FOLDERS sandbox LINKS warpjudge_language system::seccomp)

warpjudge_layer(protocol FOLDERS protocol LINKS warpjudge_sandbox)

warpjudge_layer(problem FOLDERS problem problem/formats
  LINKS warpjudge_protocol warpjudge_verdict system::yaml)

warpjudge_layer(hardware FOLDERS hardware LINKS warpjudge_log)
target_compile_definitions(warpjudge_hardware PRIVATE
  WARPJUDGE_CUDA_MAJOR=$<IF:$<BOOL:${WARPJUDGE_CUDA}>,${CUDAToolkit_VERSION_MAJOR},0>)

warpjudge_layer(pool FOLDERS pool LINKS warpjudge_hardware warpjudge_protocol)

warpjudge_layer(split FOLDERS build/split LINKS warpjudge_base)

warpjudge_layer(build FOLDERS build build/disassembly
  LINKS warpjudge_pool warpjudge_split warpjudge_verdict)
# Sources that the fast path compiles on the user's machine, against the user's PyTorch.
install(DIRECTORY build/support DESTINATION warpjudge COMPONENT wheel)

warpjudge_layer(judge FOLDERS judge judge/stages LINKS warpjudge_build warpjudge_problem)

warpjudge_layer(doctor FOLDERS doctor LINKS warpjudge_judge)

warpjudge_layer(profile FOLDERS profile LINKS warpjudge_judge)

warpjudge_layer(init FOLDERS init LINKS warpjudge_sandbox warpjudge_split)

warpjudge_layer(display FOLDERS display LINKS warpjudge_build)

warpjudge_layer(capture FOLDERS capture LINKS warpjudge_display warpjudge_judge)

warpjudge_layer(tune FOLDERS tune LINKS warpjudge_display warpjudge_judge)

warpjudge_layer(export FOLDERS export LINKS warpjudge_display warpjudge_judge)

warpjudge_layer(store FOLDERS store LINKS warpjudge_sandbox warpjudge_verdict system::sqlite)

warpjudge_layer(imports FOLDERS imports LINKS warpjudge_store system::yaml)

warpjudge_layer(models FOLDERS models LINKS warpjudge_store headers::curl)

warpjudge_layer(agent FOLDERS agent
  LINKS warpjudge_display warpjudge_doctor warpjudge_models warpjudge_profile warpjudge_tune)

warpjudge_layer(search FOLDERS search LINKS warpjudge_agent)

warpjudge_layer(serve FOLDERS serve LINKS warpjudge_agent system::libevent)

warpjudge_layer(cluster FOLDERS cluster LINKS warpjudge_serve)

warpjudge_layer(scores FOLDERS scores LINKS warpjudge_imports)

warpjudge_layer(sweep FOLDERS sweep LINKS warpjudge_cluster warpjudge_scores headers::toml)
# Some of the suite's files are links to the problems beside it, and a wheel holds no links.
set(suite ${PROJECT_SOURCE_DIR}/problems/suite)
file(GLOB_RECURSE suite_problems RELATIVE ${suite} CONFIGURE_DEPENDS ${suite}/*.py)
foreach(problem IN LISTS suite_problems)
  file(REAL_PATH ${suite}/${problem} source)
  cmake_path(GET problem PARENT_PATH level)
  cmake_path(GET problem FILENAME name)
  install(FILES ${source} DESTINATION warpjudge/suite/${level} RENAME ${name} COMPONENT wheel)
endforeach()

warpjudge_layer(dataset FOLDERS dataset LINKS warpjudge_sweep)

warpjudge_layer(report FOLDERS report LINKS warpjudge_scores headers::dtl headers::mustache)
# The program carries report/assets as entries of a table: {"name", R"asset(contents)asset"},
file(GLOB assets CONFIGURE_DEPENDS report/assets/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} contents)
  string(APPEND asset_entries "{\"${name}\", R\"asset(${contents})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT report_assets.inc CONTENT "@asset_entries@" @ONLY)
target_include_directories(warpjudge_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

warpjudge_layer(cli FOLDERS cli LINKS warpjudge_search)

file(GLOB commands CONFIGURE_DEPENDS cli/commands/*.cpp)
add_executable(warpjudge ${commands})
target_link_libraries(warpjudge PRIVATE
  warpjudge_capture warpjudge_cli warpjudge_export warpjudge_init warpjudge_report warpjudge_serve
  warpjudge_dataset warpjudge_sweep headers::cli11)
install(TARGETS warpjudge RUNTIME DESTINATION warpjudge/bin COMPONENT wheel)

# The native core that workers load: first the part that needs no Python, then the module.
# It times calls and walks whole tensors, so it is always optimized.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O2>)
warpjudge_layer(device FOLDERS worker/device LINKS warpjudge_protocol hwy::hwy)
set_source_files_properties(worker/device/cpu_loops.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(WARPJUDGE_CUDA)
  file(GLOB gpu_sources CONFIGURE_DEPENDS worker/device/cuda/*.cpp worker/device/cuda/*.cu)
  target_sources(warpjudge_device PRIVATE ${gpu_sources})
  set_source_files_properties(worker/device/cuda/kernels.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  find_path(CUPTI_INCLUDE_DIR cupti.h REQUIRED
    HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
  target_include_directories(warpjudge_device SYSTEM PRIVATE ${CUPTI_INCLUDE_DIR})
  target_link_libraries(warpjudge_device PRIVATE CUDA::cudart_static)
endif()

file(GLOB roles CONFIGURE_DEPENDS worker/python/*.cpp worker/roles/*.cpp)
warpjudge_python_module(_core warpjudge/_worker ${roles})
target_link_libraries(_core PRIVATE warpjudge_device headers::dlpack)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/../vrank)  # where the wheel has Highway
