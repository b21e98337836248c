fusescope_library(profiler LINKS fusescope_ir)
if(FUSESCOPE_CAPTURE)
    fusescope_add_subfolders()
endif()
