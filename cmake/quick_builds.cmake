# What makes a second build quick: ccache, a precompiled header, and lld.

# With paths made relative, a clone in another folder finds the same objects.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld SLUICE_HAS_LLD)
if(SLUICE_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# CMake's own precompiled headers hold the build folder's path, so ccache would miss in every new
# clone. This one holds only the system's headers, and has the same bytes wherever it is made.
set(common_headers algorithm cmath functional map memory optional set string unordered_map variant
  vector fmt/format.h fmt/ranges.h llvm/ADT/STLExtras.h llvm/ADT/StringExtras.h)
list(TRANSFORM common_headers PREPEND "--include=")
string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${configuration}}")
get_directory_property(options COMPILE_OPTIONS)
set(SLUICE_PRECOMPILED ${PROJECT_BINARY_DIR}/common.pch)
add_custom_command(OUTPUT ${SLUICE_PRECOMPILED}
  COMMAND ${CMAKE_CXX_COMPILER} ${flags} ${options} -std=c++20 -isystem ${SLUICE_LLVM_ROOT}/include
    "-idirafter$<JOIN:$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>,;-idirafter>"
    "$<$<BOOL:$<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>>:-DFMT_SHARED>"
    -fpch-instantiate-templates ${common_headers} -MD -MF common.pch.d
    -x c++-header /dev/null -o common.pch
  DEPFILE ${PROJECT_BINARY_DIR}/common.pch.d
  COMMENT "Precompiling the common headers" COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(sluice_precompiled DEPENDS ${SLUICE_PRECOMPILED})
