fusescope_test(panels SOURCES test_panels.cpp user.cpp LINKS fusescope_ui fusescope_test_support)
fusescope_test(sharing SOURCES test_sharing.cpp user.cpp LINKS fusescope_ui fusescope_sample_run)
fusescope_test(compare SOURCES test_compare.cpp user.cpp LINKS fusescope_ui fusescope_test_support)
fusescope_test(paste SOURCES test_paste.cpp user.cpp LINKS fusescope_ui)

if(FUSESCOPE_GUI AND FUSESCOPE_CAPTURE)
    fusescope_test(window SOURCES test_window.cpp user.cpp LINKS fusescope_ui)
    fusescope_python_test(screenshot test_screenshot.py)
endif()
