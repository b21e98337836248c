if(NOT FUSESCOPE_CAPTURE)
    return()
endif()

add_executable(judge_cases judge_cases.cpp)
target_link_libraries(judge_cases PRIVATE fusescope_optimizer nlohmann_json::nlohmann_json)
target_compile_options(judge_cases PRIVATE -O0)
set_target_properties(judge_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

foreach(name IN ITEMS agreement properties wrong_answers running)
    fusescope_python_test(checks_${name} test_${name}.py)
endforeach()
