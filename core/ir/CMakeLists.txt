fusescope_library(ir FOLDERS torchscript LINKS fusescope_support)
