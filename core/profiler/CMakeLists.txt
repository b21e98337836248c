fusescope_library(profiler LINKS fusescope_run)
if(FUSESCOPE_CAPTURE)
    fusescope_add_subfolders()
endif()
