if(NOT FUSESCOPE_CAPTURE)
    return()
endif()

add_library(fusescope_worker STATIC machine_report.cpp worker.cpp)
set_source_files_properties(machine_report.cpp PROPERTIES
    COMPILE_DEFINITIONS "FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
target_link_libraries(fusescope_worker PUBLIC fusescope_optimizer fusescope_sessions)

add_executable(fusescope-capture main.cpp)
target_link_libraries(fusescope-capture PRIVATE fusescope_worker)
# The launcher says where LibTorch is, so a copy of this program works wherever the same wheel is.
set_target_properties(fusescope-capture PROPERTIES SKIP_BUILD_RPATH ON)

# Libraries of operators, torchvision's among them, often link libtorch_python without using it, and that
# cannot load outside Python. Under its name, this program satisfies the dependency instead.
target_link_options(fusescope-capture PRIVATE "LINKER:-soname,libtorch_python.so")
