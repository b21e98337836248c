fusescope_test(ir SOURCES test_ir.cpp LINKS fusescope_test_support)
fusescope_test(parser SOURCES test_parser.cpp LINKS fusescope_ir)
