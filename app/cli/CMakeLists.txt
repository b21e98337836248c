file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(fusescope ${sources})
target_link_libraries(fusescope PRIVATE fusescope_options fusescope_analysis)
