add_library(fusescope-preload MODULE preload.cpp)
set_target_properties(fusescope-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/fusescope")
# It is loaded into every process of the command, and needs only the C library.
target_link_libraries(fusescope-preload PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(fusescope-preload PRIVATE -fno-threadsafe-statics -fno-sanitize=all)
target_link_options(fusescope-preload PRIVATE LINKER:--as-needed -fno-sanitize=all)
