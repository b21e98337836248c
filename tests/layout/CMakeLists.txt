fusescope_test(layout SOURCES test_layout.cpp LINKS fusescope_layout fusescope_test_support PkgConfig::Graphviz)
