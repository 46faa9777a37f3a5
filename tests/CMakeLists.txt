file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(sluice_tests ${sources})
target_link_libraries(sluice_tests PRIVATE sluice_driver doctest::doctest)
target_compile_definitions(sluice_tests PRIVATE SLUICE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Some tests install the compiler from this build.
add_dependencies(sluice_tests sluice)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS SLUICE_BINARY_DIR="${PROJECT_BINARY_DIR}")

# A test's suite becomes its label. `./setup test` leaves out the label "long".
include(${doctest_DIR}/doctest.cmake)
doctest_discover_tests(sluice_tests ADD_LABELS 1)
