fusescope_library(ir LINKS fusescope_support)
