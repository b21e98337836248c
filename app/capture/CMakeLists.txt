if(NOT FUSESCOPE_CAPTURE)
    return()
endif()

add_library(fusescope_worker STATIC machine_report.cpp worker.cpp)
target_link_libraries(fusescope_worker PUBLIC fusescope_optimizer fusescope_sessions fusescope_protocol)

add_executable(fusescope-capture main.cpp)
target_link_libraries(fusescope-capture PRIVATE fusescope_worker)
fusescope_capture_program(fusescope-capture)

# What `fusescope build-capture` needs: the sources that use LibTorch, and the rest already compiled.
set(kit "${PROJECT_BINARY_DIR}/lib/fusescope/kit")
set(kit_targets fusescope_worker fusescope_sessions fusescope_log fusescope_protocol fusescope_profiler fusescope_run
                fusescope_inputs fusescope_ir fusescope_support)
list(TRANSFORM kit_targets REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE kit_libraries)
list(APPEND kit_libraries ${SQLITECPP_LIBRARY} ${SQLITE_LIBRARY} ${MINIZIP_LIBRARY} ${ZLIB_LIBRARY})
add_custom_command(
    OUTPUT "${kit}/id"
    COMMAND "${CMAKE_COMMAND}" "-DKIT=${kit}" "-DVERSION=${PROJECT_VERSION}" "-DLIBRARIES=${kit_libraries}"
            -P "${PROJECT_SOURCE_DIR}/cmake/kit/Assemble.cmake"
    DEPENDS fusescope-capture fusescope-record $<TARGET_NAME_IF_EXISTS:fusescope-values> fusescope_without_cuda ${kit_targets} "${PROJECT_SOURCE_DIR}/cmake/Torch.cmake"
            "${PROJECT_SOURCE_DIR}/cmake/kit/Assemble.cmake" "${PROJECT_SOURCE_DIR}/cmake/kit/CMakeLists.txt"
    COMMENT "Assembling the kit for other versions of PyTorch"
    VERBATIM)
add_custom_target(kit ALL DEPENDS "${kit}/id")
