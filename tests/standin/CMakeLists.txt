# The stand-in names CUDA 13's libraries and structures, so it is left out beside any other PyTorch.
get_filename_component(nvidia "${TORCH_DIR}/../nvidia" ABSOLUTE)
if(NOT FUSESCOPE_CAPTURE OR NOT EXISTS "${nvidia}/cu13/lib/libcupti.so.13")
    return()
endif()

# One library with two names. Its soname answers dlopen("libcuda.so.1"), and its file name answers a search of
# the loaded libraries for CUPTI.
add_library(cupti-standin MODULE cupti.cpp device.cpp driver.cpp host_kernels.cpp libraries.cpp runtime.cpp)
target_link_libraries(cupti-standin PRIVATE fusescope_cuda_headers "${nvidia}/cu13/lib/libcupti.so.13")
set_source_files_properties(host_kernels.cpp PROPERTIES
    COMPILE_DEFINITIONS "STANDIN_KERNELS=\"${CMAKE_CURRENT_BINARY_DIR}/kernels\"")
target_link_options(cupti-standin PRIVATE "LINKER:-soname,libcuda.so.1" "LINKER:-Bsymbolic-functions")

# It is loaded once LibTorch is, and finds the rest of the stand-in already in the process.
add_library(standin-values MODULE values.cpp)
target_link_libraries(standin-values PRIVATE fusescope_torch fusescope_cuda_headers)
target_compile_options(standin-values PRIVATE -O0)

add_library(standin-cached-nvrtc MODULE cached_nvrtc.cpp)
target_link_libraries(standin-cached-nvrtc PRIVATE fusescope_cuda_headers
    "-Wl,--push-state,--no-as-needed" "${nvidia}/cu13/lib/libnvrtc.alt.so.13" "-Wl,--pop-state")
target_link_options(standin-cached-nvrtc PRIVATE "LINKER:-soname,libnvrtc.so.13")

foreach(script IN ITEMS with-standin worker)
    configure_file(${script}.in ${script} @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
                   GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endforeach()
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/driver")
file(CREATE_LINK ../libcupti-standin.so "${CMAKE_CURRENT_BINARY_DIR}/driver/libcuda.so.1" SYMBOLIC)
