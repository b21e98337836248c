fusescope_test(ir SOURCES test_ir.cpp LINKS fusescope_test_support)
