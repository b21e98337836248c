if(FUSESCOPE_GUI)
    add_executable(bench_timeline bench_timeline.cpp)
    target_link_libraries(bench_timeline PRIVATE fusescope_ui)
endif()
