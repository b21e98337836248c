fusescope_test(panels SOURCES test_panels.cpp user.cpp LINKS fusescope_ui fusescope_test_support)

if(FUSESCOPE_GUI AND FUSESCOPE_CAPTURE)
    fusescope_test(window SOURCES test_window.cpp user.cpp LINKS fusescope_ui)
    fusescope_python_test(screenshot test_screenshot.py)
endif()
