# Builds fusescope-capture and the recording library for the PyTorch in TORCH_DIR, with nothing but a compiler: whatever does not use
# LibTorch is in lib/. `fusescope build-capture` runs this.
cmake_minimum_required(VERSION 3.22)
project(FusescopeCapture VERSION @VERSION@ LANGUAGES CXX)

include(cmake/Project.cmake)
include(cmake/Torch.cmake)
find_package(Threads REQUIRED)

file(GLOB_RECURSE shared core/*.cpp)
list(FILTER shared EXCLUDE REGEX "${FUSESCOPE_UNUSED_SOURCES}")
add_library(fusescope_optimizer STATIC ${shared})
target_link_libraries(fusescope_optimizer PUBLIC fusescope_torch fusescope_cuda_headers Threads::Threads)
target_compile_definitions(fusescope_optimizer PUBLIC "FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
fusescope_unite(fusescope_optimizer)

file(GLOB libraries lib/*)
file(GLOB worker app/capture/*.cpp)
add_executable(fusescope-capture ${worker})
fusescope_capture_program(fusescope-capture)
fusescope_unite(fusescope-capture)
target_link_libraries(fusescope-capture PRIVATE
    -Wl,--start-group $<TARGET_FILE:fusescope_optimizer> ${libraries} -Wl,--end-group fusescope_optimizer -s)

# Libraries that have no static form stay where they are: in a wheel, beside the package.
set(beside ../../../../../fusescope.libs)
file(GLOB shared_libraries ${beside}/libSQLiteCpp* ${beside}/libsqlite3* ${beside}/libminizip*)
if(NOT shared_libraries)
    set(shared_libraries "@SHARED_LIBRARIES@")
endif()
foreach(library IN LISTS shared_libraries)
    get_filename_component(folder "${library}/.." ABSOLUTE)
    target_link_libraries(fusescope-capture PRIVATE "${library}")
    target_link_options(fusescope-capture PRIVATE "LINKER:-rpath,${folder}")
endforeach()

file(GLOB recorder app/record/*.cpp)
add_library(fusescope-record MODULE ${recorder})
add_dependencies(fusescope-record fusescope_optimizer)
list(FILTER libraries INCLUDE REGEX "/libfusescope_[a-z]+[.]a$")
fusescope_recording_library(fusescope-record $<TARGET_FILE:fusescope_optimizer> ${libraries} -s)
