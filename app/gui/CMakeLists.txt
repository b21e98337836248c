if(FUSESCOPE_GUI)
    add_executable(fusescope-gui main.cpp)
    target_link_libraries(fusescope-gui PRIVATE fusescope_ui fusescope_options)
endif()
