if(FUSESCOPE_GUI)
    add_library(fusescope_qt_handoffs OBJECT EXCLUDE_FROM_ALL qt_handoffs.cpp)
    target_link_libraries(fusescope_qt_handoffs PRIVATE Qt6::Core)
endif()
