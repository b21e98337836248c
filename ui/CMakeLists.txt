find_package(Qt6 6.4 REQUIRED COMPONENTS Svg)

fusescope_library(ui FOLDERS * LINKS fusescope_capture fusescope_reports Qt6::Widgets Qt6::Svg)
set_target_properties(fusescope_ui PROPERTIES AUTOMOC ON)

file(GLOB assets CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/resources/icons/*.svg" "${PROJECT_SOURCE_DIR}/resources/*.qss")
qt_add_resources(fusescope_ui assets PREFIX / BASE "${PROJECT_SOURCE_DIR}/resources" FILES ${assets})
