# The copy of NVRTC that is used here comes only with CUDA 13.
get_filename_component(nvidia "${TORCH_DIR}/../nvidia" ABSOLUTE)
if(NOT TARGET fusescope_driver OR NOT EXISTS "${nvidia}/cu13/lib/libnvrtc.alt.so.13")
    return()
endif()

add_library(standin MODULE standin.cpp)
target_link_libraries(standin PRIVATE fusescope_driver)

add_library(standin-cached-nvrtc MODULE cached_nvrtc.cpp)
target_link_libraries(standin-cached-nvrtc PRIVATE fusescope_cuda_headers
    "-Wl,--push-state,--no-as-needed" "${nvidia}/cu13/lib/libnvrtc.alt.so.13" "-Wl,--pop-state")
target_link_options(standin-cached-nvrtc PRIVATE "LINKER:-soname,libnvrtc.so.13")

foreach(script IN ITEMS with-standin worker)
    configure_file(${script}.in ${script} @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
                   GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endforeach()
