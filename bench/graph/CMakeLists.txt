if(FUSESCOPE_GUI AND FUSESCOPE_TESTS)
    add_executable(bench_graph bench_graph.cpp)
    target_link_libraries(bench_graph PRIVATE fusescope_ui fusescope_test_support)
endif()
