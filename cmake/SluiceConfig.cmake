# find_package(Sluice) gives the compiler, as Sluice::sluice, and sluice_add_pipeline().
if(CMAKE_VERSION VERSION_LESS 3.25)
  set(Sluice_FOUND FALSE)
  set(Sluice_NOT_FOUND_MESSAGE "Sluice needs CMake 3.25 or later.")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/SluiceTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/SluiceAddPipeline.cmake")
