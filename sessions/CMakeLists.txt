fusescope_library(sessions RECURSE
    LINKS fusescope_profiler fusescope_inputs fusescope_sqlite fusescope_zip nlohmann_json::nlohmann_json)
target_link_libraries(fusescope_sessions PRIVATE simdjson::simdjson)
# Only what imports traces should need simdjson's shared library.
target_link_options(fusescope_sessions INTERFACE -Wl,--as-needed)

configure_file(build_info.h.in build_info.h @ONLY)
set_source_files_properties(installation.cpp torch_package.cpp PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

# The page carries its markup, style and scripts inside the program, and pictures where there is Graphviz.
set(page_parts markup=page.html style=page.css
    script=elements.js script=selection.js script=graphs.js script=timeline.js script=panels.js script=main.js)
list(TRANSFORM page_parts REPLACE "^.*=" "${PROJECT_SOURCE_DIR}/resources/page/" OUTPUT_VARIABLE page_files)
list(JOIN page_parts "," page_parts)
add_custom_command(
    OUTPUT page_assets.cpp
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp" -DINPUTS=${page_parts}
            -DHEADER=sessions/page/assets.h -DNAMESPACE=fusescope::sessions::page
            -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/resources/page"
    DEPENDS ${page_files} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    COMMENT "Embedding the page's files"
    VERBATIM)
target_sources(fusescope_sessions PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp")
target_link_libraries(fusescope_sessions PRIVATE fusescope_analysis)
if(FUSESCOPE_GUI)
    target_link_libraries(fusescope_sessions INTERFACE $<LINK_ONLY:fusescope_layout>)
    set_source_files_properties(page/pictures.cpp PROPERTIES COMPILE_DEFINITIONS FUSESCOPE_HAS_LAYOUT)
endif()

add_custom_command(
    OUTPUT share_texts.cpp
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/share_texts.cpp"
            -DINPUTS=reproScript=repro.py,libraryWords=library_words.txt -DHEADER=sessions/share/texts.h
            -DNAMESPACE=fusescope::sessions -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/share"
    DEPENDS share/repro.py share/library_words.txt "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    VERBATIM)
target_sources(fusescope_sessions PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/share_texts.cpp")
