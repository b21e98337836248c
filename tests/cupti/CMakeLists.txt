if(NOT FUSESCOPE_CAPTURE)
    return()
endif()
file(GLOB cupti_library "${TORCH_DIR}/../nvidia/*/lib/libcupti.so.*")
if(NOT cupti_library)
    message(STATUS "This PyTorch has no CUPTI: the collector's tests are left out")
    return()
endif()

add_library(fusescope_fake_cupti STATIC fake_cupti.cpp fake_gpu.cpp)
target_link_libraries(fusescope_fake_cupti PUBLIC fusescope_cupti)

fusescope_test(collector SOURCES test_collector.cpp LINKS fusescope_fake_cupti fusescope_analysis)
if(TARGET test_collector)
    # Loaded as LibTorch would load it, for loadCupti() to find.
    target_link_libraries(test_collector PRIVATE "-Wl,--push-state,--no-as-needed" ${cupti_library} "-Wl,--pop-state")
endif()

add_executable(fusescope-capture-fake fake_worker.cpp)
target_link_libraries(fusescope-capture-fake PRIVATE fusescope_worker fusescope_fake_cupti fusescope_torch)
fusescope_capture_program(fusescope-capture-fake)
set_target_properties(fusescope-capture-fake PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

fusescope_python_test(fake_captures test_fake_captures.py)
fusescope_python_test(gpu_check test_gpu_check.py)
