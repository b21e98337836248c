# Builds fusescope-capture for the PyTorch in TORCH_DIR, with nothing but a compiler: whatever does not use
# LibTorch is in lib/. `fusescope build-capture` runs this.
cmake_minimum_required(VERSION 3.22)
project(FusescopeCapture VERSION @VERSION@ LANGUAGES CXX)

set(FUSESCOPE_WERROR OFF CACHE BOOL "")
include(cmake/Project.cmake)
include(cmake/Torch.cmake)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources app/*.cpp core/*.cpp)
list(FILTER sources EXCLUDE REGEX "${FUSESCOPE_UNUSED_SOURCES}")
file(GLOB libraries lib/*)
add_executable(fusescope-capture ${sources})
fusescope_capture_program(fusescope-capture)
target_compile_definitions(fusescope-capture PRIVATE
    "FUSESCOPE_VERSION=\"${PROJECT_VERSION}\"" "FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
target_link_libraries(fusescope-capture PRIVATE
    -Wl,--start-group ${libraries} -Wl,--end-group fusescope_torch fusescope_cuda_headers Threads::Threads)
target_link_options(fusescope-capture PRIVATE -s)
# Most of the time goes into LibTorch's headers, so they are read once for many files.
set_target_properties(fusescope-capture PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
