# With FUSESCOPE_FUZZ (see scripts/fuzz) the targets are libFuzzer's. Otherwise each is a test that replays
# its folder of corpus/: the seeds, and the inputs that once showed a fault.
option(FUSESCOPE_FUZZ "Link the fuzz targets with libFuzzer (needs Clang)" OFF)

add_library(fusescope_fuzz_entry OBJECT entry.cpp)
target_compile_definitions(fusescope_fuzz_entry PRIVATE $<$<BOOL:${FUSESCOPE_FUZZ}>:FUSESCOPE_FUZZ>)
add_library(fusescope_fuzz_support STATIC use_run.cpp database_editor.cpp)
target_link_libraries(fusescope_fuzz_support PUBLIC fusescope_reports)

function(fusescope_fuzz_target name)
    add_executable(fuzz_${name} fuzz_${name}.cpp)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
    target_link_libraries(fuzz_${name} PRIVATE fusescope_fuzz_entry ${ARGN})
    if(FUSESCOPE_FUZZ)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_test(NAME fuzz_${name} COMMAND fuzz_${name} "${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name}")
    endif()
endfunction()

fusescope_fuzz_target(ir fusescope_fuzz_support)
fusescope_fuzz_target(spec fusescope_run)
fusescope_fuzz_target(trace fusescope_fuzz_support)
fusescope_fuzz_target(snapshot fusescope_fuzz_support)
fusescope_fuzz_target(dumps fusescope_fuzz_support)
fusescope_fuzz_target(session fusescope_fuzz_support fusescope_sample_run)
