if(FUSESCOPE_CAPTURE)
    fusescope_library(optimizer RECURSE LINKS fusescope_codegen fusescope_host fusescope_cupti fusescope_inputs)
    set_source_files_properties(capture.cpp PROPERTIES COMPILE_DEFINITIONS
        "FUSESCOPE_VERSION=\"${PROJECT_VERSION}\";FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
    # Compiled in every build, so that it cannot go stale.
    add_library(fusescope_without_cuda OBJECT without_cuda.cpp)
    target_link_libraries(fusescope_without_cuda PRIVATE fusescope_torch)
endif()
