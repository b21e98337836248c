fusescope_library(support)
