if(FUSESCOPE_CAPTURE)
    fusescope_library(optimizer FOLDERS * LINKS fusescope_codegen fusescope_host fusescope_cupti)
    target_compile_definitions(fusescope_optimizer PUBLIC "FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
    # Compiled in every build, so that it cannot go stale.
    add_library(fusescope_without_cuda OBJECT machine/without_cuda.cpp)
    target_link_libraries(fusescope_without_cuda PRIVATE fusescope_torch)
endif()
