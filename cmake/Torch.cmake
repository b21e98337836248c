# Finds LibTorch, CUPTI's and NVRTC's headers inside the `torch` package of FUSESCOPE_PYTHON.
# TorchConfig.cmake is avoided: it demands a full CUDA toolkit.

if(DEFINED ENV{FUSESCOPE_PYTHON})
    set(FUSESCOPE_PYTHON "$ENV{FUSESCOPE_PYTHON}" CACHE STRING "A Python that has torch" FORCE)
else()
    set(FUSESCOPE_PYTHON "${PROJECT_SOURCE_DIR}/.venv/bin/python" CACHE STRING "A Python that has torch")
endif()
execute_process(
    COMMAND "${FUSESCOPE_PYTHON}" -c
        "import importlib.util, os; print(os.path.realpath(importlib.util.find_spec('torch').submodule_search_locations[0]))"
    OUTPUT_VARIABLE TORCH_DIR OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
    message(FATAL_ERROR "${FUSESCOPE_PYTHON} has no torch package. Run scripts/setup, name another Python in "
                        "FUSESCOPE_PYTHON, or build a viewer with -DFUSESCOPE_CAPTURE=OFF.")
endif()
file(STRINGS "${TORCH_DIR}/version.py" TORCH_VERSION REGEX "^__version__")
string(REGEX REPLACE ".*['\"](.+)['\"].*" "\\1" TORCH_VERSION "${TORCH_VERSION}")
message(STATUS "PyTorch ${TORCH_VERSION} in ${TORCH_DIR}")

get_filename_component(site_packages "${TORCH_DIR}" DIRECTORY)
file(GLOB nvidia_includes "${site_packages}/nvidia/*/include")
add_library(fusescope_cuda_headers INTERFACE)
target_include_directories(fusescope_cuda_headers SYSTEM INTERFACE ${nvidia_includes})

add_library(fusescope_torch INTERFACE)
target_include_directories(fusescope_torch SYSTEM INTERFACE "${TORCH_DIR}/include")
target_link_libraries(fusescope_torch INTERFACE "${TORCH_DIR}/lib/libtorch_cpu.so" "${TORCH_DIR}/lib/libc10.so"
                                                ${CMAKE_DL_LIBS})
if(EXISTS "${TORCH_DIR}/lib/libtorch_cuda.so")
    # Nothing calls it by name: loading it is what registers NNC's CUDA code generator.
    target_link_libraries(fusescope_torch INTERFACE
        "-Wl,--push-state,--no-as-needed,${TORCH_DIR}/lib/libtorch_cuda.so,--pop-state" "${TORCH_DIR}/lib/libc10_cuda.so")
endif()
