if(FUSESCOPE_CAPTURE)
    fusescope_library(codegen LINKS fusescope_ir fusescope_torch fusescope_cuda_headers)
endif()
