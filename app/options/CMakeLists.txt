fusescope_library(options LINKS fusescope_capture fusescope_reports CLI11::CLI11)
# CLI11 takes long to optimize and runs once.
target_compile_options(fusescope_options PRIVATE -O0)
