if(FUSESCOPE_CAPTURE)
    foreach(name IN ITEMS cases stock_graphs identity executor models failures findings advice ir_logs verify compare
                         profiler_traces trials recipes workers)
        fusescope_python_test(capture_${name} test_${name}.py)
    endforeach()
endif()
