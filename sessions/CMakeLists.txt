fusescope_library(sessions RECURSE
    LINKS fusescope_profiler fusescope_inputs fusescope_sqlite fusescope_zip nlohmann_json::nlohmann_json)
