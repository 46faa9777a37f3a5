sluice_library(emit sluice_ir nlohmann_json::nlohmann_json ${CLANG_LIBRARY})
sluice_embed(sluice_emit runtime_header ${PROJECT_SOURCE_DIR}/runtime_headers)
sluice_embed(sluice_emit page_file report/page)
sluice_embed(sluice_emit fortran_runtime_file bindings/fortran_runtime)
