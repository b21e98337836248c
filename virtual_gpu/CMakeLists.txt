# The driver needs only CUDA's headers, and serves every release of PyTorch for CUDA 12 or 13.
if(NOT FUSESCOPE_CAPTURE OR NOT EXISTS "${TORCH_DIR}/lib/libtorch_cuda.so")
    return()
endif()
set(folder "${PROJECT_BINARY_DIR}/lib/fusescope")

file(GLOB driver CONFIGURE_DEPENDS driver/*.cpp)
add_library(fusescope_driver OBJECT ${driver})
target_link_libraries(fusescope_driver PUBLIC fusescope_cuda_headers ${CMAKE_DL_LIBS})
target_compile_options(fusescope_driver PUBLIC -fno-sanitize=all -Wno-deprecated-declarations)
# Its soname answers dlopen("libcuda.so.1"). It is preloaded into every process of a command, where a shared C++
# library would take the place of a newer one that the program brings.
target_link_options(fusescope_driver INTERFACE -fno-sanitize=all -static-libstdc++ -static-libgcc
    LINKER:-soname,libcuda.so.1 LINKER:-Bsymbolic-functions
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map")
fusescope_unite(fusescope_driver)

# The real CUPTI cannot start on this driver, so its names for CUDA's functions are read from its headers.
file(GLOB wheels "${TORCH_DIR}/../nvidia/*/include" "${TORCH_DIR}/../../../../targets/*/include")
foreach(api IN ITEMS runtime driver)
    find_file(ids_${api} cupti_${api}_cbid.h HINTS ${wheels} "${TORCH_DIR}/../triton/backends/nvidia"
              ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include extras/CUPTI/include NO_CACHE REQUIRED)
    file(STRINGS "${ids_${api}}" lines REGEX "_CBID_cu")
    list(TRANSFORM lines REPLACE ".*_CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "{\\2, \"\\1\"},\n")
    string(JOIN "" names ${lines})
    file(CONFIGURE OUTPUT "generated/${api}_functions.inc" CONTENT "${names}")
endforeach()
target_include_directories(fusescope_driver SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

add_library(fusescope-driver MODULE preview/preview.cpp)
target_link_libraries(fusescope-driver PRIVATE fusescope_driver)

add_library(fusescope-nvml MODULE nvml/nvml.cpp)
target_link_libraries(fusescope-nvml PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(fusescope-nvml PRIVATE -fno-sanitize=all)
target_link_options(fusescope-nvml PRIVATE -fno-sanitize=all LINKER:--as-needed LINKER:-soname,libnvidia-ml.so.1)

# The driver looks for the one with the size of the program's own LibTorch.
file(GLOB values CONFIGURE_DEPENDS values/*.cpp)
file(SIZE "${TORCH_DIR}/lib/libtorch_cpu.so" size)
add_library(fusescope-values MODULE ${values})
target_link_libraries(fusescope-values PRIVATE fusescope_torch)
target_compile_options(fusescope-values PRIVATE -O1 -fno-sanitize=all)
target_link_options(fusescope-values PRIVATE -fno-sanitize=all)
set_target_properties(fusescope-values PROPERTIES OUTPUT_NAME fusescope-values-${size} SKIP_BUILD_RPATH ON)
fusescope_unite(fusescope-values)

set_target_properties(fusescope-driver fusescope-nvml fusescope-values PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")
