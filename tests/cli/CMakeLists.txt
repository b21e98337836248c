add_executable(scripted_worker scripted_worker.cpp)
target_link_libraries(scripted_worker PRIVATE fusescope_sample_run)
target_compile_options(scripted_worker PRIVATE -O0)
set_target_properties(scripted_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

foreach(name IN ITEMS launcher overwriting report diff gate graph_export file_kinds import ir_text real_traces long_traces query)
    fusescope_python_test(cli_${name} test_${name}.py)
endforeach()
