file(GLOB trial_sources CONFIGURE_DEPENDS support/dsp_rules.cpp support/folders.cpp random/*.cpp)
add_library(sluice_trials STATIC ${trial_sources})
target_link_libraries(sluice_trials PUBLIC sluice_driver)
sluice_precompile(sluice_trials ${trial_sources})
set_source_files_properties(support/folders.cpp PROPERTIES COMPILE_DEFINITIONS
  "SLUICE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";SLUICE_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

add_executable(sluice_sweep tools/sweep_main.cpp)
target_link_libraries(sluice_sweep PRIVATE sluice_trials)

add_executable(fuzz_pipe EXCLUDE_FROM_ALL tools/fuzz_pipe.cpp)
target_link_libraries(fuzz_pipe PRIVATE sluice_driver -fsanitize=fuzzer)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp */test_*.cpp)
list(REMOVE_ITEM sources ${trial_sources})
add_executable(sluice_tests ${sources})
target_link_libraries(sluice_tests PRIVATE sluice_trials doctest::doctest)
sluice_precompile(sluice_tests ${sources})
# Some tests install the compiler from this build.
add_dependencies(sluice_tests sluice)

file(GENERATE OUTPUT cases.cmake CONTENT "set(tests [[$<TARGET_FILE:sluice_tests>]])
if(EXISTS \"\${tests}\")
  include([[${CMAKE_CURRENT_SOURCE_DIR}/discover.cmake]])
endif()
")
set_directory_properties(PROPERTIES TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/cases.cmake)
