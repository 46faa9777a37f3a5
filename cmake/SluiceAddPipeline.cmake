# sluice_add_pipeline(<name> SOURCE <file.pipe> TARGET c|cuda|opencl|hvx
#                     [PREFIX <text>] [PIPELINES <pipeline>...] [INCLUDE_DIRECTORIES <folder>...]
#                     [RUNTIME copy|external|none] [RUNTIME_DIRECTORY <folder>]
#                     [DEFINITIONS <name=value>...] [HEXAGON <version>] [STRICT_FP] [FORTRAN])
#
# Makes <name> a static library of the generated code. See docs/install.md.

# A function keeps the policies of its definition, whatever the caller's project asks for.
cmake_policy(VERSION 3.25)

function(_sluice_require_language name language)
  if(NOT CMAKE_${language}_COMPILER_LOADED)
    message(FATAL_ERROR "sluice_add_pipeline(${name}): add ${language} to project(LANGUAGES)")
  endif()
endfunction()

# Gives the library the flags and libraries that its target's code needs.
function(_sluice_build_for name target)
  if(target STREQUAL "hvx")
    include(CheckSymbolExists)
    check_symbol_exists(__hexagon__ "" SLUICE_COMPILES_FOR_HEXAGON)
    if(NOT SLUICE_COMPILES_FOR_HEXAGON)
      message(FATAL_ERROR "sluice_add_pipeline(${name}): hvx needs a C compiler for Hexagon; "
        "configure with a toolchain file")
    endif()
    # Public, since a caller may include sluice_hvx.h.
    target_compile_options(${name} PUBLIC -mhvx -mhvx-length=128b)
    target_compile_options(${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
    if(CMAKE_C_COMPILER_VERSION VERSION_LESS 21)
      # Those releases can lose a register across a call; see docs/hvx.md.
      target_compile_options(${name} PUBLIC "SHELL:-mllvm -rdf-opt=false")
      target_compile_definitions(${name} PUBLIC SL_RDF_OPT_IS_OFF)
    endif()
    return()
  endif()

  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${name} PRIVATE $<$<BOOL:${UNIX}>:m>)
  if(target STREQUAL "opencl")
    find_package(OpenCL REQUIRED)
    target_link_libraries(${name} PUBLIC OpenCL::OpenCL)
  elseif(target STREQUAL "c")
    # The loops are written for the vectoriser, which -O2 holds back.
    target_compile_options(${name} PRIVATE
      $<$<AND:$<COMPILE_LANG_AND_ID:C,GNU,Clang>,$<NOT:$<CONFIG:Debug>>>:-O3>)
    find_package(OpenMP COMPONENTS C)
    if(OpenMP_C_FOUND)
      target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C)
    endif()
  endif()
endfunction()

# The name that the compiler gives the header, so that it hides none of a library's.
function(_sluice_header_name stem result)
  file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/SluiceLibraryHeaders.inc" taken)
  string(TOLOWER "\"${stem}\"," entry)
  if(entry IN_LIST taken)
    string(APPEND stem _pipe)
  endif()
  set(${result} "${stem}.h" PARENT_SCOPE)
endfunction()

# Has the library use the runtime in `folder` or, if that is empty, one that the build writes once.
function(_sluice_share_runtime name folder)
  if(folder STREQUAL "")
    set(folder "${CMAKE_BINARY_DIR}/sluice_runtime")
    if(NOT TARGET sluice_shared_runtime)
      add_custom_target(sluice_shared_runtime COMMAND Sluice::sluice runtime -o "${folder}" VERBATIM)
    endif()
    add_dependencies(${name} sluice_shared_runtime)
  endif()
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()

function(sluice_add_pipeline name)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "STRICT_FP;FORTRAN" "SOURCE;TARGET;PREFIX;HEXAGON;RUNTIME;RUNTIME_DIRECTORY"
    "PIPELINES;INCLUDE_DIRECTORIES;DEFINITIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "sluice_add_pipeline(${name}): unknown argument ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT DEFINED arg_SOURCE OR NOT arg_TARGET MATCHES "^(c|cuda|opencl|hvx)$")
    message(FATAL_ERROR
      "sluice_add_pipeline(${name}): give SOURCE <file.pipe> and TARGET c, cuda, opencl or hvx")
  endif()

  if(DEFINED arg_RUNTIME_DIRECTORY AND NOT arg_RUNTIME STREQUAL "external")
    message(FATAL_ERROR "sluice_add_pipeline(${name}): RUNTIME_DIRECTORY needs RUNTIME external")
  endif()
  if(arg_FORTRAN AND DEFINED arg_RUNTIME AND NOT arg_RUNTIME STREQUAL "copy")
    message(FATAL_ERROR "sluice_add_pipeline(${name}): FORTRAN needs RUNTIME copy")
  endif()

  cmake_path(ABSOLUTE_PATH arg_SOURCE NORMALIZE OUTPUT_VARIABLE source)
  cmake_path(GET source STEM LAST_ONLY stem)
  cmake_path(GET source PARENT_PATH include_folders)
  set(root "${CMAKE_CURRENT_BINARY_DIR}/sluice_generated")
  set(folder "${root}/${name}")

  set(language C)
  if(arg_TARGET STREQUAL "cuda")
    set(language CUDA)
    set(outputs "${folder}/${stem}.cu")
  elseif(arg_TARGET STREQUAL "c")
    set(outputs "${folder}/${stem}.c")
  else()
    set(outputs "${folder}/${stem}_${arg_TARGET}.c")
  endif()
  _sluice_require_language(${name} ${language})

  set(options "")
  if(DEFINED arg_PREFIX)
    list(APPEND options --prefix "${arg_PREFIX}")
  endif()
  if(DEFINED arg_RUNTIME)
    list(APPEND options --runtime "${arg_RUNTIME}")
  endif()
  foreach(pipeline IN LISTS arg_PIPELINES)
    list(APPEND options --pipeline "${pipeline}")
  endforeach()
  foreach(definition IN LISTS arg_DEFINITIONS)
    list(APPEND options -D "${definition}")
  endforeach()
  foreach(include_folder IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH include_folder NORMALIZE)
    list(APPEND options -I "${include_folder}")
    list(APPEND include_folders "${include_folder}")
  endforeach()
  if(arg_HEXAGON)
    list(APPEND options --hexagon "${arg_HEXAGON}")
  endif()
  if(arg_STRICT_FP)
    list(APPEND options --strict-fp)
  endif()
  if(arg_FORTRAN)
    _sluice_require_language(${name} C)
    _sluice_require_language(${name} Fortran)
    list(APPEND options --fortran)
    list(APPEND outputs "${folder}/${stem}.f90" "${folder}/sluice.f90" "${folder}/sluice_fortran.c")
  endif()

  # As a byproduct the header is never touched, so callers are rebuilt only when it changes.
  list(GET outputs 0 kernels)
  _sluice_header_name("${stem}" header)
  add_custom_command(
    OUTPUT ${outputs}
    BYPRODUCTS "${folder}/${header}"
    COMMAND Sluice::sluice compile "${source}" --target ${arg_TARGET} -o "${folder}"
      --depfile "${folder}.d" ${options}
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${kernels}" "-DDEPFILE=${folder}.d"
      "-DRECORD=${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/compiler_depend.internal"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/SluiceAfterCompile.cmake"
    DEPENDS "${source}" Sluice::sluice
    DEPFILE "${folder}.d"
    COMMENT "Generating ${name} with Sluice"
    VERBATIM)

  add_library(${name} STATIC ${outputs})
  set_target_properties(${name} PROPERTIES C_STANDARD 11 Fortran_MODULE_DIRECTORY "${folder}")
  # The generated header comes first, since an imported one may have its name.
  foreach(include_folder IN ITEMS "${folder}" "${root}" ${include_folders})
    target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${include_folder}>")
  endforeach()
  if(arg_RUNTIME STREQUAL "external")
    _sluice_share_runtime(${name} "${arg_RUNTIME_DIRECTORY}")
  endif()
  _sluice_build_for(${name} ${arg_TARGET})
endfunction()
