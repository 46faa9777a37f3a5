sluice_library(frontend sluice_ir)
