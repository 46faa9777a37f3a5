find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# LLVM's own package file insists on every library that it was built with, so look for the two used.
set(SLUICE_LLVM_ROOT /usr/lib/llvm-19 CACHE PATH "Where LLVM and Clang 19 are installed")
find_library(LLVM_LIBRARY LLVM PATHS ${SLUICE_LLVM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)
find_library(CLANG_LIBRARY clang-cpp PATHS ${SLUICE_LLVM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)
add_library(llvm INTERFACE)
target_include_directories(llvm SYSTEM INTERFACE ${SLUICE_LLVM_ROOT}/include)
target_link_libraries(llvm INTERFACE ${LLVM_LIBRARY})

find_library(STB_LIBRARY stb REQUIRED)
