fusescope_test(inputs SOURCES test_inputs.cpp LINKS fusescope_run)
