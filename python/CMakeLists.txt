# The programs look for the package in share/ above them, in the build folder as in an installation.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py)
foreach(file IN LISTS files)
    set(copy "${PROJECT_BINARY_DIR}/share/fusescope/python/${file}")
    add_custom_command(OUTPUT "${copy}" DEPENDS "${file}"
        COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${copy}")
    list(APPEND copies "${copy}")
endforeach()
add_custom_target(python_package ALL DEPENDS ${copies})
