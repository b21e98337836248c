if(FUSESCOPE_CAPTURE)
    set(examples "${PROJECT_BINARY_DIR}/share/fusescope/examples")
    add_custom_command(
        OUTPUT "${examples}/examples.json"
        COMMAND "${FUSESCOPE_PYTHON}" -B -E "${CMAKE_CURRENT_SOURCE_DIR}/examples/build.py" "${examples}"
        DEPENDS examples/build.py examples/example_models.py examples/compile_models.py examples/slow_models.py
        COMMENT "Scripting the examples")
    add_custom_target(examples ALL DEPENDS "${examples}/examples.json")
endif()
