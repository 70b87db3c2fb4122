# The native module of warpjudge.vrank.
warpjudge_python_module(vrank_native warpjudge/vrank
  aliasing.cpp call.cpp module.cpp routes.cpp torch.cpp)
set_target_properties(vrank_native PROPERTIES OUTPUT_NAME _native INSTALL_RPATH $ORIGIN)
target_link_libraries(vrank_native PRIVATE vrank::vrank)
target_include_directories(vrank_native PRIVATE ${vrank_SOURCE_DIR})  # for overlap and plans

# Distributions ship Highway only as a shared library, which the wheel's next machine may lack.
get_target_property(highway_type hwy::hwy TYPE)
if(highway_type STREQUAL SHARED_LIBRARY)
  install(FILES $<TARGET_FILE:hwy::hwy> RENAME $<TARGET_SONAME_FILE_NAME:hwy::hwy>
    DESTINATION warpjudge/vrank COMPONENT wheel)
endif()
