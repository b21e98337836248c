add_library(fusescope-shortcut MODULE open_ranges.cpp shortcut.cpp)
set_target_properties(fusescope-shortcut PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/fusescope")
# It is loaded into the user's Python, and needs only that and the oldest parts of the C and C++ libraries.
target_compile_options(fusescope-shortcut PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(fusescope-shortcut PRIVATE LINKER:--as-needed -fno-sanitize=all)
