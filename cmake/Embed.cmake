# cmake -DOUTPUT=FILE.cpp -DINPUTS=NAME=FILE,NAME=FILE... -P Embed.cmake
# Defines each NAME as a std::string_view of its file's text. Files of one name are joined in order.
cmake_minimum_required(VERSION 3.22)

string(REPLACE "," ";" inputs "${INPUTS}")
foreach(input IN LISTS inputs)
    string(REGEX MATCH "^([^=]+)=(.*)$" matched "${input}")
    list(APPEND names ${CMAKE_MATCH_1})
    file(READ "${CMAKE_MATCH_2}" text)
    string(APPEND text_${CMAKE_MATCH_1} "${text}")
endforeach()

list(REMOVE_DUPLICATES names)
set(source "#include \"core/support/embedded.h\"\n")
foreach(name IN LISTS names)
    string(APPEND source "const std::string_view fusescope::embedded::${name} = R\"embedded(${text_${name}})embedded\";\n")
endforeach()
file(WRITE "${OUTPUT}" "${source}")
