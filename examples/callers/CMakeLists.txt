# Calls blur from four languages. See docs/callers.md.
cmake_minimum_required(VERSION 3.25)
project(SluiceCallers LANGUAGES C CXX Fortran)

find_package(Sluice 0.1 REQUIRED)
set(BLUR_TARGET c CACHE STRING "What blur is compiled for: c or opencl")
sluice_add_pipeline(blur SOURCE ../blur.pipe TARGET ${BLUR_TARGET} FORTRAN)

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE blur)

# Debian ships OpenCV's own package file only with all of its modules.
find_path(OPENCV_INCLUDE opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
add_executable(from_opencv from_opencv.cpp)
target_include_directories(from_opencv SYSTEM PRIVATE ${OPENCV_INCLUDE})
target_link_libraries(from_opencv PRIVATE blur ${OPENCV_CORE})

# from_numpy.py loads this. Nothing in it calls blur, so the linker is told to keep that.
find_package(dlpack REQUIRED)
add_library(blur_numpy MODULE numpy_symbols.c)
target_link_libraries(blur_numpy PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,blur> dlpack::dlpack)

add_executable(from_fortran from_fortran.f90)
target_link_libraries(from_fortran PRIVATE blur)
