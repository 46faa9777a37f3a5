# What `cpack` makes: a Debian package and a tarball.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME sluice)
set(CPACK_PACKAGE_FILE_NAME
  sluice-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Sluice project" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler of array pipelines to CUDA, OpenCL, HVX and C")
set(CPACK_PACKAGE_DESCRIPTION
  "Sluice turns a .pipe file, which says only what to compute, into source code
that can be reviewed, committed and built without Sluice.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps misses LLVM, which it finds through a link in llvm-19-dev. `import` reads Clang's
# and the C library's headers, and `run` calls cc.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libllvm19, libclang-common-19-dev, libc6-dev, gcc")
# For running cuda with no GPU, hvx, and opencl.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "g++, clang-19, lld-19, qemu-user, ocl-icd-opencl-dev, pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake (>= 3.25), gfortran, libopenmpi-dev, openmpi-bin, python3-numpy")
include(CPack)
