fusescope_test(timeline SOURCES test_timeline.cpp LINKS fusescope_ui)
fusescope_test(timeline_index SOURCES test_index.cpp LINKS fusescope_ui)
