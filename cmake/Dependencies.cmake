find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)

# Linked statically where possible, so that the command and the worker can be copied to a GPU server.
find_library(SQLITECPP_LIBRARY NAMES libSQLiteCpp.a SQLiteCpp REQUIRED)
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
add_library(fusescope_sqlite INTERFACE)
target_link_libraries(fusescope_sqlite INTERFACE ${SQLITECPP_LIBRARY} ${SQLITE_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
find_library(MINIZIP_LIBRARY NAMES libminizip.a minizip REQUIRED)
find_library(ZLIB_LIBRARY NAMES libz.a z REQUIRED)
add_library(fusescope_zip INTERFACE)
target_link_libraries(fusescope_zip INTERFACE ${MINIZIP_LIBRARY} ${ZLIB_LIBRARY})

if(FUSESCOPE_GUI)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Test)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libcgraph libgvc)
endif()
