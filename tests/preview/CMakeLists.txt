if(NOT TARGET fusescope-driver)
    return()
endif()

add_library(no-namespaces MODULE no_namespaces.cpp)
target_compile_options(no-namespaces PRIVATE -fno-sanitize=all)
target_link_options(no-namespaces PRIVATE -fno-sanitize=all)

foreach(name IN ITEMS values triton advice recording capturing programs real_traces estimates)
    fusescope_python_test(preview_${name} test_${name}.py)
endforeach()
set_tests_properties(preview_programs PROPERTIES COST 900)
