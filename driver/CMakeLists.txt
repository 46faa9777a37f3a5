sluice_library(driver sluice_frontend sluice_passes sluice_emit CLI11::CLI11 ${STB_LIBRARY})
target_compile_definitions(sluice_driver PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
file(GLOB harness_files CONFIGURE_DEPENDS harness/*)
sluice_embed(sluice_driver harness_file ${harness_files})

add_executable(sluice main.cpp)
target_link_libraries(sluice PRIVATE sluice_driver)
