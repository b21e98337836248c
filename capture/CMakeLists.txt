add_subdirectory(protocol)
fusescope_library(capture FOLDERS interface local record remote LINKS fusescope_protocol fusescope_importers fusescope_analysis)
# It is never the slow part of a command, and compiles in little over half the time this way.
target_compile_options(fusescope_capture PRIVATE -O1)
