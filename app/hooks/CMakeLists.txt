# Any Python's header will do, since only the limited API is used.
if(FUSESCOPE_CAPTURE AND EXISTS "${FUSESCOPE_PYTHON}")
    set(Python_EXECUTABLE "${FUSESCOPE_PYTHON}")
endif()
find_package(Python 3.8 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(fusescope-hooks MODULE ${sources})
set_target_properties(fusescope-hooks PROPERTIES CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/fusescope")
target_include_directories(fusescope-hooks SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
# It is loaded into the user's Python, and needs only that and the oldest parts of the C and C++ libraries.
target_compile_options(fusescope-hooks PRIVATE -fno-sanitize=all)
target_link_libraries(fusescope-hooks PRIVATE ${CMAKE_DL_LIBS})
target_link_options(fusescope-hooks PRIVATE LINKER:--as-needed -fno-sanitize=all)
