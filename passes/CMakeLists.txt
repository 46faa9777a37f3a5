sluice_library(passes sluice_ir Boost::headers)
