if(NOT FUSESCOPE_CAPTURE)
    return()
endif()

add_library(sample_operators MODULE sample_operators.cpp)
# With libtorch_python, as torch.utils.cpp_extension links such libraries.
target_link_libraries(sample_operators PRIVATE fusescope_torch
    "-Wl,--push-state,--no-as-needed,${TORCH_DIR}/lib/libtorch_python.so,--pop-state")
target_compile_options(sample_operators PRIVATE -O0)

add_custom_command(
    OUTPUT built
    COMMAND "${FUSESCOPE_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/build.py" "${CMAKE_CURRENT_BINARY_DIR}"
            $<TARGET_FILE:sample_operators>
    DEPENDS build.py cases.py awkward.py sample_operators
    COMMENT "Scripting the test models")
add_custom_target(test_models ALL DEPENDS built)
