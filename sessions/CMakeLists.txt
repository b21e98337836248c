add_subdirectory(log)
fusescope_library(sessions LINKS fusescope_run fusescope_sqlite nlohmann_json::nlohmann_json)
