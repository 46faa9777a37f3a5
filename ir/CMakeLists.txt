sluice_library(ir fmt::fmt llvm)
