# Finds LibTorch in TORCH_DIR, or in the `torch` package of FUSESCOPE_PYTHON, and CUDA's headers beside it.
# TorchConfig.cmake is avoided: it demands a full CUDA toolkit.

if(NOT TORCH_DIR)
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
endif()
file(READ "${TORCH_DIR}/version.py" TORCH_DESCRIPTION)
string(REGEX MATCH "__version__ = ['\"]([^'\"]+)" matched "${TORCH_DESCRIPTION}")
set(TORCH_VERSION "${CMAKE_MATCH_1}")
message(STATUS "PyTorch ${TORCH_VERSION} in ${TORCH_DIR}")
if(NOT EXISTS "${TORCH_DIR}/lib/libtorch_cpu.so")
    message(FATAL_ERROR "${TORCH_DIR} has no lib/libtorch_cpu.so. Install PyTorch again.")
endif()

add_library(fusescope_torch INTERFACE)
target_include_directories(fusescope_torch SYSTEM INTERFACE "${TORCH_DIR}/include")
target_link_libraries(fusescope_torch INTERFACE "${TORCH_DIR}/lib/libtorch_cpu.so" "${TORCH_DIR}/lib/libc10.so"
                                                ${CMAKE_DL_LIBS})
# conda's torch package holds links into its environment, where the headers of LibTorch's own dependencies are.
file(REAL_PATH "${TORCH_DIR}/lib/libtorch_cpu.so" torch_library)
get_filename_component(torch_prefix "${torch_library}/../.." ABSOLUTE)
if(EXISTS "${torch_prefix}/conda-meta")
    target_compile_options(fusescope_torch INTERFACE "-idirafter${torch_prefix}/include")
endif()

add_library(fusescope_cuda_headers INTERFACE)
if(NOT EXISTS "${TORCH_DIR}/lib/libtorch_cuda.so")
    set(FUSESCOPE_UNUSED_SOURCES "/core/(profiler/cupti/.*|codegen/nvrtc_compiler|optimizer/machine/(gpu|cuda_graph))[.]cpp$")
    return()
endif()
set(FUSESCOPE_UNUSED_SOURCES "/core/optimizer/machine/without_cuda[.]cpp$")

# Nothing calls it by name: loading it is what registers NNC's CUDA code generator.
target_link_libraries(fusescope_torch INTERFACE
    "-Wl,--push-state,--no-as-needed" "${TORCH_DIR}/lib/libtorch_cuda.so" "-Wl,--pop-state" "${TORCH_DIR}/lib/libc10_cuda.so")

get_filename_component(site_packages "${TORCH_DIR}" DIRECTORY)
file(GLOB cuda_includes "${site_packages}/nvidia/*/include" "${torch_prefix}/targets/*/include")
target_include_directories(fusescope_cuda_headers SYSTEM INTERFACE ${cuda_includes})
foreach(header IN ITEMS cuda_runtime_api.h cupti_activity.h nvrtc.h crt/host_defines.h)
    unset(folder)
    find_path(folder ${header} PATHS ${cuda_includes} NO_DEFAULT_PATH NO_CACHE)
    if(folder)
        continue()
    endif()
    # NVIDIA's runtime wheels lack crt/. Triton, which PyTorch depends on, has a copy.
    find_path(folder ${header} HINTS "${site_packages}/triton/backends/nvidia" ENV CUDA_HOME /usr/local/cuda
              PATH_SUFFIXES include extras/CUPTI/include NO_CACHE)
    if(NOT folder)
        message(FATAL_ERROR "CUDA's header ${header} is not beside ${TORCH_DIR}. Install triton there, or set "
                            "CUDA_HOME to a CUDA toolkit of this PyTorch's version.")
    endif()
    target_compile_options(fusescope_cuda_headers INTERFACE "-idirafter${folder}")
endforeach()
