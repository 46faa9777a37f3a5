sluice_library(driver sluice_frontend sluice_passes sluice_emit CLI11::CLI11 array_file_libraries)
# With a signed char, xtensor 0.24 misreads a header's length whose low byte is over 127.
set_source_files_properties(arrays/npy.cpp PROPERTIES
  COMPILE_OPTIONS -funsigned-char SKIP_PRECOMPILE_HEADERS ON)
target_compile_definitions(sluice_driver PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
sluice_embed(sluice_driver harness_file harness)
sluice_embed(sluice_driver python_shim_file python/shim)

add_executable(sluice main.cpp)
target_link_libraries(sluice PRIVATE sluice_driver)
