fusescope_library(cupti LINKS fusescope_profiler fusescope_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
