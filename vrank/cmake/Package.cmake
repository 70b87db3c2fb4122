# Installs the library, its header and the files behind find_package(vrank), as component "vrank".
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vrank)
configure_package_config_file(cmake/vrankConfig.cmake.in vrankConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(vrankConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS vrank EXPORT vrankTargets COMPONENT vrank)
install(DIRECTORY include/ DESTINATION include COMPONENT vrank)
install(EXPORT vrankTargets NAMESPACE vrank:: DESTINATION ${package_dir} COMPONENT vrank)
install(FILES
  ${PROJECT_BINARY_DIR}/vrankConfig.cmake ${PROJECT_BINARY_DIR}/vrankConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT vrank)
