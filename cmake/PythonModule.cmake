find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# An extension module on Python's limited API, so that one wheel serves 3.10 and later.
function(warpjudge_python_module name destination)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".abi3.so")
  target_compile_definitions(${name} PRIVATE Py_LIMITED_API=0x030A0000)
  target_link_libraries(${name} PRIVATE Python::Module)
  # Keeps static libraries, the CUDA runtime above all, apart from PyTorch's copies.
  target_link_options(${name} PRIVATE "LINKER:--exclude-libs,ALL")
  install(TARGETS ${name} LIBRARY DESTINATION ${destination} COMPONENT wheel)
endfunction()
