fusescope_library(support LINKS fusescope_zip)
configure_file(build_info.h.in "${PROJECT_BINARY_DIR}/generated/build_info.h" @ONLY)
target_include_directories(fusescope_support PUBLIC "${PROJECT_BINARY_DIR}/generated")
target_include_directories(fusescope_support SYSTEM PRIVATE "${UTFCPP_FOLDER}")
