add_executable(bare_parse bare_parse.cpp)
target_link_libraries(bare_parse PRIVATE simdjson::simdjson)
