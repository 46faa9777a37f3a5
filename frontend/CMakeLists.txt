sluice_library(frontend sluice_ir ${CLANG_LIBRARY})
target_compile_definitions(sluice_frontend PRIVATE
  SLUICE_CLANG_RESOURCES="${SLUICE_LLVM_ROOT}/lib/clang/19")
sluice_embed(sluice_frontend standard_file ${PROJECT_SOURCE_DIR}/std)
