fusescope_library(host LINKS fusescope_profiler fusescope_torch)
# It is only ever part of a program, where its own functions can be inlined and its thread-locals are at hand.
target_compile_options(fusescope_host PRIVATE -fno-semantic-interposition -ftls-model=initial-exec)
