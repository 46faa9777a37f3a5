# Compiles these sources of `target` with the precompiled header, if there is one.
function(sluice_precompile target)
  if(SLUICE_PRECOMPILED)
    add_dependencies(${target} sluice_precompiled)
    set_source_files_properties(${ARGN} PROPERTIES
      COMPILE_OPTIONS "-include-pch;${SLUICE_PRECOMPILED}" OBJECT_DEPENDS ${SLUICE_PRECOMPILED})
  endif()
endfunction()

# Makes the .cpp files under this folder the library sluice_<name>, linked with the other arguments.
function(sluice_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(sluice_${name} STATIC ${sources})
  target_include_directories(sluice_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(sluice_${name} PUBLIC ${ARGN})
  sluice_precompile(sluice_${name} ${sources})
endfunction()

# Builds the files under `folder` into `target`, as `std::string_view sluice::<name>(relative path)`.
# `<name>_table()` gives them all, by their paths.
function(sluice_embed target name folder)
  cmake_path(ABSOLUTE_PATH folder)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS ${folder}/*)
  list(FILTER paths EXCLUDE REGEX "/__pycache__/")
  set(entries "")
  foreach(path ${paths})
    file(READ ${path} text)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${folder} OUTPUT_VARIABLE file)
    string(APPEND entries "      {\"${file}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${name}.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endfunction()
