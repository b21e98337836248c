fusescope_library(reports FOLDERS * LINKS fusescope_importers fusescope_timeline)
if(FUSESCOPE_GUI)
    target_link_libraries(fusescope_reports PUBLIC fusescope_layout)
    target_compile_definitions(fusescope_reports PRIVATE FUSESCOPE_HAS_LAYOUT)
endif()

# The files that core/support/embedded.h names are carried inside the program.
set(page resources/page)
set(embedded pageMarkup=${page}/page.html pageStyle=${page}/page.css
    reproScript=reports/reproducer/repro.py libraryWords=reports/redaction/library_words.txt
    compileReproScript=reports/reproducer/repro_compile.py)
set(checks python/fusescope/checks)
list(APPEND embedded pythonRule=${checks}/differences.py pythonRule=${checks}/results.py
    pythonReference=python/fusescope/precision.py pythonReference=${checks}/modes.py
    pythonReference=${checks}/reference.py pythonModel=${checks}/state.py pythonModel=python/fusescope/model.py)
foreach(script IN ITEMS elements selection graphs timeline memory panels main)
    list(APPEND embedded pageScript=${page}/${script}.js)
endforeach()
list(TRANSFORM embedded REPLACE "^.*=" "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE embedded_files)
list(JOIN embedded "," embedded)
add_custom_command(
    OUTPUT embedded.cpp
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp" -DINPUTS=${embedded}
            -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS ${embedded_files} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    VERBATIM)
target_sources(fusescope_reports PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
# It is never the slow part of a command, and compiles in little over half the time this way.
target_compile_options(fusescope_reports PRIVATE -O1)
