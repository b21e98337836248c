if(FUSESCOPE_GUI)
    fusescope_library(layout LINKS fusescope_ir PkgConfig::Graphviz ${DOT_LIBRARY} Threads::Threads)
endif()
