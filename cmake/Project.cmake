# Compiler settings, and the helpers that every folder's CMakeLists.txt uses.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")

option(FUSESCOPE_WERROR "Treat compiler warnings as errors" ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${FUSESCOPE_WERROR}>:-Werror>)
# GCC 12 reports false overlaps inside std::string's operators (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
include_directories("${PROJECT_SOURCE_DIR}")

find_program(CCACHE ccache)
if(CCACHE)
    # Relative paths let several checkouts share one cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
endif()
find_program(MOLD mold)
if(MOLD AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12.1)
    add_link_options(-fuse-ld=mold)
endif()

# fusescope_library(NAME [RECURSE] [LINKS ...]): the current folder's sources as fusescope_NAME.
function(fusescope_library name)
    cmake_parse_arguments(ARG "RECURSE" "" "LINKS" ${ARGN})
    if(ARG_RECURSE)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
    else()
        file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
    endif()
    if(FUSESCOPE_UNUSED_SOURCES)
        list(FILTER sources EXCLUDE REGEX "${FUSESCOPE_UNUSED_SOURCES}")
    endif()
    add_library(fusescope_${name} STATIC ${sources})
    set_target_properties(fusescope_${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(fusescope_${name} PUBLIC ${ARG_LINKS})
endfunction()

# fusescope_capture_program(NAME): links it as a capture worker must be.
function(fusescope_capture_program name)
    # The launcher says where LibTorch is, so a copy of this program works wherever the same wheel is.
    set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
    # Libraries of operators, torchvision's among them, often link libtorch_python without using it, and that
    # cannot load outside Python. Under its name, this program satisfies the dependency instead.
    target_link_options(${name} PRIVATE "LINKER:-soname,libtorch_python.so")
    # A LibTorch that does not fit then fails at the start, not in the middle of a model.
    target_link_options(${name} PRIVATE "LINKER:-z,now")
    # The libraries that LibTorch needs in turn are also found only at run time.
    target_link_options(${name} PRIVATE "LINKER:--allow-shlib-undefined")
endfunction()

# Adds each subfolder of the current one that has a CMakeLists.txt.
function(fusescope_add_subfolders)
    file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
    foreach(list IN LISTS lists)
        get_filename_component(folder "${list}" DIRECTORY)
        add_subdirectory("${folder}")
    endforeach()
endfunction()
