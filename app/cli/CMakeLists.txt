file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(fusescope ${sources})
fusescope_unite(fusescope)
# The linker keeps the first copy of an inline function, and those of the options are not optimized.
target_link_libraries(fusescope PRIVATE fusescope_importers fusescope_analysis fusescope_options)

# Debian has no static simdjson. With its library beside the command, build/bin can be copied to a server.
get_target_property(simdjson_type simdjson::simdjson TYPE)
if(simdjson_type STREQUAL "SHARED_LIBRARY")
    set_target_properties(fusescope PROPERTIES INSTALL_RPATH "$ORIGIN")
    add_custom_command(TARGET fusescope POST_BUILD COMMAND "${CMAKE_COMMAND}" -E copy_if_different
        "$<TARGET_FILE:simdjson::simdjson>"
        "$<TARGET_FILE_DIR:fusescope>/$<TARGET_SONAME_FILE_NAME:simdjson::simdjson>")
endif()
add_dependencies(fusescope python_package fusescope-preload fusescope-hooks)
if(TARGET fusescope-driver)
    add_dependencies(fusescope fusescope-driver fusescope-nvml fusescope-values)
endif()
