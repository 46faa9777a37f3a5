sluice_library(emit sluice_ir nlohmann_json::nlohmann_json ${CLANG_LIBRARY})
file(GLOB runtime_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime_headers/*.h)
sluice_embed(sluice_emit runtime_header ${runtime_headers})
