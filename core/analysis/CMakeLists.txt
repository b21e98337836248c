fusescope_library(analysis FOLDERS * LINKS fusescope_run)
