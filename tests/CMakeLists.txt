if(FUSESCOPE_PYTHON)
    set(test_python "${FUSESCOPE_PYTHON}")
else()
    find_program(test_python python3 REQUIRED)
endif()

set(test_environment
    "FUSESCOPE_SOURCE_DIR=${PROJECT_SOURCE_DIR}"
    "FUSESCOPE_BUILD_DIR=${PROJECT_BINARY_DIR}"
    "FUSESCOPE_PYTHON=${test_python}"
    "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/scripts"
    "PYTHONDONTWRITEBYTECODE=1"
    "OMP_WAIT_POLICY=PASSIVE" # Tests run side by side, and spinning threads would starve them.
    "FUSESCOPE_NVDISASM=none" # It takes half a second for each kernel. The tests of machine code unset it.
    "QT_QPA_PLATFORM=offscreen")

# fusescope_test(NAME SOURCES ... [LINKS ...]): a Qt Test. Its target is test_NAME, in build/tests/bin.
# A build without Qt leaves it out.
function(fusescope_test name)
    cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
    if(NOT FUSESCOPE_GUI)
        return()
    endif()
    add_executable(test_${name} ${ARG_SOURCES})
    set_target_properties(test_${name} PROPERTIES
        AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
    target_link_libraries(test_${name} PRIVATE Qt6::Test ${ARG_LINKS})
    if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
        target_link_libraries(test_${name} PRIVATE fusescope_qt_handoffs)
    endif()
    # Qt Test's macros are slow to optimize, and the code under test is in the libraries.
    target_compile_options(test_${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 600)
endfunction()

# fusescope_python_test(NAME FILE): a unittest file. It can import the modules in tests/.
function(fusescope_python_test name file)
    add_test(NAME ${name} COMMAND "${test_python}" -m unittest -v "${file}"
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 900)
endfunction()

# Before glibc 2.34, which conda-forge's compiler does not assume, these are libraries of their own.
link_libraries(${CMAKE_DL_LIBS} Threads::Threads)
fusescope_add_subfolders()
