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
