if(NOT FUSESCOPE_CAPTURE)
    return()
endif()

# One server, in a library that a program either links or opens.
add_library(record-server SHARED server.cpp)
target_include_directories(record-server SYSTEM PRIVATE "${TORCH_DIR}/include")
target_link_libraries(record-server PRIVATE "${TORCH_DIR}/lib/libtorch_cpu.so" "${TORCH_DIR}/lib/libc10.so")
target_compile_options(record-server PRIVATE -O0)
add_executable(linking-host host.cpp)
target_link_libraries(linking-host PRIVATE record-server)
target_link_options(linking-host PRIVATE LINKER:--no-as-needed,--allow-shlib-undefined)
add_executable(opening-host host.cpp)
set_target_properties(linking-host opening-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(strict-free MODULE strict_free.cpp)
set_target_properties(strict-free PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(strict-free PRIVATE -fno-sanitize=all)
target_link_options(strict-free PRIVATE -fno-sanitize=all)

foreach(name IN ITEMS python jobs steps eager harmless settled_calls open_ranges native logs pasted_logs trying own_traces old_pytorch)
    fusescope_python_test(record_${name} test_${name}.py)
endforeach()
