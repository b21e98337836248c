# cmake -DKIT=FOLDER -DVERSION=VERSION -DLIBRARIES=FILE;FILE... -P Assemble.cmake
# Fills FOLDER with the project beside this script. Its file `id` changes whenever anything in it does.
cmake_minimum_required(VERSION 3.22)

get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
file(REMOVE_RECURSE "${KIT}")
file(COPY "${root}/core/support" "${root}/core/ir" "${root}/core/inputs" "${root}/core/run" "${root}/core/profiler"
     DESTINATION "${KIT}/core" FILES_MATCHING PATTERN *.h)
file(COPY "${root}/core/codegen" "${root}/core/optimizer" DESTINATION "${KIT}/core" PATTERN CMakeLists.txt EXCLUDE)
file(COPY "${root}/core/profiler/host" "${root}/core/profiler/cupti"
     DESTINATION "${KIT}/core/profiler" PATTERN CMakeLists.txt EXCLUDE)
file(COPY "${root}/virtual_gpu/api.h" "${root}/virtual_gpu/nnc_built_ins.h" "${root}/virtual_gpu/values"
     DESTINATION "${KIT}/virtual_gpu")
file(COPY "${root}/app/capture" DESTINATION "${KIT}/app" PATTERN CMakeLists.txt EXCLUDE PATTERN worker.cpp EXCLUDE)
file(COPY "${root}/app/record" DESTINATION "${KIT}/app" PATTERN CMakeLists.txt EXCLUDE)
file(COPY "${root}/app/preload/profilers.h" DESTINATION "${KIT}/app/preload")
file(COPY "${root}/sessions/log" DESTINATION "${KIT}/sessions" FILES_MATCHING PATTERN *.h)
file(COPY "${root}/cmake/Project.cmake" "${root}/cmake/Torch.cmake" DESTINATION "${KIT}/cmake")
set(SHARED_LIBRARIES ${LIBRARIES})
list(FILTER SHARED_LIBRARIES EXCLUDE REGEX "[.]a$")
list(FILTER LIBRARIES INCLUDE REGEX "[.]a$")
file(COPY ${LIBRARIES} DESTINATION "${KIT}/lib" FOLLOW_SYMLINK_CHAIN)
configure_file("${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt" "${KIT}/CMakeLists.txt" @ONLY)

file(GLOB_RECURSE files "${KIT}/*")
foreach(file IN LISTS files)
    file(SHA256 "${file}" hash)
    string(SHA256 id "${id}${hash}")
endforeach()
string(SUBSTRING "${id}" 0 12 id)
file(WRITE "${KIT}/id" "${id}\n")
