# What `cmake --install` installs. The runtime's headers and the harness are inside the compiler.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(SLUICE_SELF_CONTAINED)
  # Unlike a RUNPATH, an RPATH also serves the libraries that these need.
  set_target_properties(sluice PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/sluice")
  target_link_options(sluice PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS sluice EXPORT SluiceTargets RUNTIME_DEPENDENCY_SET libraries)
  # A machine with a C compiler has the ones that are left out.
  install(RUNTIME_DEPENDENCY_SET libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|z|gcc_s|stdc\\+\\+)\\.so"
    LIBRARY DESTINATION lib/sluice)
  install(DIRECTORY ${SLUICE_LLVM_ROOT}/lib/clang/19/include/ DESTINATION lib/sluice/clang/include)
else()
  # LLVM may be somewhere that the loader does not look.
  set_target_properties(sluice PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS sluice EXPORT SluiceTargets)
endif()

# A wheel has its own place for the Python package.
if(NOT SKBUILD)
  install(DIRECTORY python/sluice DESTINATION lib/python3/dist-packages PATTERN __pycache__ EXCLUDE)
endif()

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/Sluice)
install(EXPORT SluiceTargets NAMESPACE Sluice:: DESTINATION ${package_folder})
# Nothing is linked with the compiler, so it also suits a project for a 32-bit DSP.
write_basic_package_version_file(SluiceConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/SluiceConfig.cmake cmake/SluiceAddPipeline.cmake cmake/SluiceAfterCompile.cmake
  cmake/SluiceLibraryHeaders.inc ${PROJECT_BINARY_DIR}/SluiceConfigVersion.cmake DESTINATION ${package_folder})

# These keep their places beside one another, since they link to one another.
set(manual_folder ${CMAKE_INSTALL_DATADIR}/doc/sluice)
install(FILES README.md CHANGELOG.md DESTINATION ${manual_folder})
install(DIRECTORY docs examples DESTINATION ${manual_folder}
  REGEX "/(__pycache__|\\.(mypy|ruff)_cache)$" EXCLUDE)
