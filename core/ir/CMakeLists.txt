fusescope_library(ir RECURSE LINKS fusescope_support)
