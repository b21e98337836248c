fusescope_library(sessions RECURSE
    LINKS fusescope_profiler fusescope_inputs fusescope_sqlite fusescope_zip nlohmann_json::nlohmann_json)
target_link_libraries(fusescope_sessions PRIVATE simdjson::simdjson)
# Only what imports traces should need simdjson's shared library.
target_link_options(fusescope_sessions INTERFACE -Wl,--as-needed)

configure_file(build_info.h.in build_info.h @ONLY)
set_source_files_properties(installation.cpp PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
