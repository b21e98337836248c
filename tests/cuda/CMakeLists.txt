if(NOT FUSESCOPE_CAPTURE OR NOT EXISTS "${TORCH_DIR}/lib/libtorch_cuda.so")
    return()
endif()

# It lies beside the programs, since scripts/gpu-check packs it with them.
add_library(gpu-check-probes MODULE probes.cpp)
target_link_libraries(gpu-check-probes PRIVATE fusescope_torch fusescope_cuda_headers)
target_compile_options(gpu-check-probes PRIVATE -O0)
set_target_properties(gpu-check-probes PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" SKIP_BUILD_RPATH ON)

foreach(name IN ITEMS every_check gpu_check findings insides kernels placement preview variants recorded_sessions compiled)
    fusescope_python_test(cuda_${name} test_${name}.py)
endforeach()
# The longest test starts first, so that the others fill the time beside it.
set_tests_properties(cuda_every_check PROPERTIES COST 1000)
