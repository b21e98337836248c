# Builds fusescope-capture for the PyTorch in TORCH_DIR, with nothing but a compiler: whatever does not use
# LibTorch is in lib/. `fusescope build-capture` runs this.
cmake_minimum_required(VERSION 3.22)
project(FusescopeCapture VERSION @VERSION@ LANGUAGES CXX)

include(cmake/Project.cmake)
include(cmake/Torch.cmake)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources app/*.cpp core/*.cpp)
list(FILTER sources EXCLUDE REGEX "${FUSESCOPE_UNUSED_SOURCES}")
file(GLOB libraries lib/*)
add_executable(fusescope-capture ${sources})
fusescope_capture_program(fusescope-capture)
target_compile_definitions(fusescope-capture PRIVATE "FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
target_link_libraries(fusescope-capture PRIVATE
    -Wl,--start-group ${libraries} -Wl,--end-group fusescope_torch fusescope_cuda_headers Threads::Threads)
target_link_options(fusescope-capture PRIVATE -s)
fusescope_unite(fusescope-capture)
