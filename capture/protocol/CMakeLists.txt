# A library of its own, since the worker needs nothing else of capture/.
fusescope_library(protocol LINKS fusescope_run nlohmann_json::nlohmann_json)
