fusescope_library(ir FOLDERS torchscript compile LINKS fusescope_support)
