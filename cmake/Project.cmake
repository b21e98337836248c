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

option(FUSESCOPE_WERROR "Treat compiler warnings as errors, as CI does" OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${FUSESCOPE_WERROR}>:-Werror>)
# GCC takes a file that a unity build includes for a header, where unnamed namespaces would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# GCC 12 reports false overlaps inside std::string's operators (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
include_directories("${PROJECT_SOURCE_DIR}")

# The recording library is loaded into other people's programs, and takes only the functions that it calls.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)

find_program(CCACHE ccache)
if(CCACHE)
    # Relative paths let several checkouts share one cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
endif()
find_program(MOLD mold)
if(MOLD AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12.1 AND NOT CMAKE_CXX_COMPILER MATCHES conda)
    add_link_options(-fuse-ld=mold)
endif()

# Nearly all of the compiler's time goes into headers and their templates, so each folder is compiled as one unit.
# Two files of a folder must therefore not define the same name, even in an unnamed namespace.
option(FUSESCOPE_UNITY "Compile each folder's files together" ON)
function(fusescope_unite target)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME name)
        set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${name}")
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${FUSESCOPE_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# fusescope_library(NAME [FOLDERS ...] [LINKS ...]): the sources in the current folder and in those, as fusescope_NAME.
function(fusescope_library name)
    cmake_parse_arguments(ARG "" "" "FOLDERS;LINKS" ${ARGN})
    list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp" OUTPUT_VARIABLE more_sources)
    list(TRANSFORM ARG_FOLDERS APPEND "/*.h" OUTPUT_VARIABLE more_headers)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h ${more_sources} ${more_headers})
    if(FUSESCOPE_UNUSED_SOURCES)
        list(FILTER sources EXCLUDE REGEX "${FUSESCOPE_UNUSED_SOURCES}")
    endif()
    add_library(fusescope_${name} STATIC ${sources})
    set_target_properties(fusescope_${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(fusescope_${name} PUBLIC ${ARG_LINKS})
    fusescope_unite(fusescope_${name})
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

# fusescope_recording_library(NAME ARCHIVE...): links it as the library that `fusescope record` loads must be.
function(fusescope_recording_library name)
    # The preloaded library looks for the one with the build id of the program's own LibTorch.
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env LC_ALL=C "${CMAKE_READELF}" -n "${TORCH_DIR}/lib/libtorch_cpu.so"
                    OUTPUT_VARIABLE notes ERROR_QUIET)
    if(NOT notes MATCHES "Build ID: ([0-9a-f]+)")
        message(WARNING "This LibTorch has no build id, so TorchScript will be recorded from what it prints.")
    endif()
    set_target_properties(${name} PROPERTIES OUTPUT_NAME fusescope-record-${CMAKE_MATCH_1} SKIP_BUILD_RPATH ON
                          LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/fusescope")
    # Without LibTorch's CUDA libraries, which a program that has no use for them must not be made to load.
    target_link_libraries(${name} PRIVATE -Wl,--start-group ${ARGN} -Wl,--end-group
                          "${TORCH_DIR}/lib/libtorch_cpu.so" "${TORCH_DIR}/lib/libc10.so" ${CMAKE_DL_LIBS})
    target_include_directories(${name} SYSTEM PRIVATE "${TORCH_DIR}/include")
    target_compile_options(${name} PRIVATE "-idirafter${PROJECT_SOURCE_DIR}/app/record/missing_headers")
    target_compile_definitions(${name} PRIVATE "FUSESCOPE_TORCH_VERSION=\"${TORCH_VERSION}\"")
    target_link_options(${name} PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/app/record/exports.map"
                        LINKER:-Bsymbolic LINKER:-z,lazy)
    fusescope_unite(${name})
endfunction()

# Adds each subfolder of the current one that has a CMakeLists.txt.
function(fusescope_add_subfolders)
    file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
    foreach(list IN LISTS lists)
        get_filename_component(folder "${list}" DIRECTORY)
        add_subdirectory("${folder}")
    endforeach()
endfunction()
