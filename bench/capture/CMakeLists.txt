if(FUSESCOPE_CAPTURE)
    add_executable(plain_libtorch plain_libtorch.cpp)
    target_link_libraries(plain_libtorch PRIVATE fusescope_torch)
endif()
