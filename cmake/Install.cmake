# What `cmake --install` copies, and the Debian package that `cpack` makes of it.

include(GNUInstallDirs)
set(desktop resources/desktop)
set(data "${CMAKE_INSTALL_DATADIR}")
set(manual "${data}/doc/fusescope")

# The programs find each other side by side, and the examples and the kit in share/ and lib/ above them.
foreach(program IN ITEMS fusescope fusescope-gui)
    if(TARGET ${program})
        # Graphviz's layout lies outside the linker's usual folders, and so does all of a conda environment.
        # CMake leaves out the folders inside the checkout, where that environment is.
        get_filename_component(layout_folder "${DOT_LIBRARY}" DIRECTORY)
        set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH ${layout_folder})
        # A build's own search path would end in an empty entry, which loads libraries from the working folder.
        set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
    endif()
endforeach()
install(TARGETS fusescope)
install(FILES ${desktop}/fusescope.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES ${desktop}/completion.sh DESTINATION "${data}/bash-completion/completions" RENAME fusescope)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION "${manual}")
install(DIRECTORY docs DESTINATION "${manual}")
install(DIRECTORY "${PROJECT_BINARY_DIR}/share/fusescope" DESTINATION share)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/fusescope" DESTINATION lib)
if(FUSESCOPE_CAPTURE)
    install(TARGETS fusescope-capture)
    # PyTorch is the user's own, and no package's.
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${TORCH_DIR}/lib")
endif()
if(FUSESCOPE_GUI)
    install(TARGETS fusescope-gui)
    install(FILES ${desktop}/fusescope.desktop DESTINATION "${data}/applications")
    install(FILES ${desktop}/fusescope.xml DESTINATION "${data}/mime/packages")
    install(FILES resources/icons/fusescope.svg DESTINATION "${data}/icons/hicolor/scalable/apps")
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, fonts-dejavu-core")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-inter, fonts-jetbrains-mono")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME fusescope)
set(CPACK_PACKAGE_CONTACT "The Fusescope authors")
set(CPACK_PACKAGE_DESCRIPTION "Shows a model's graph before and after fusion, each fusion group's CUDA source,
and a timeline tied to the nodes. Opening models needs PyTorch from pip.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, cmake, make, openssh-client")
include(CPack)
