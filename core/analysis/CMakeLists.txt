fusescope_library(analysis FOLDERS * LINKS fusescope_run)

# Sessions cache sums under this version. It is a hash of the code that makes them, so nobody has to raise it.
file(GLOB sums_sources CONFIGURE_DEPENDS sums/* names/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sums_sources})
set(sums_version "${PROJECT_VERSION}")
foreach(source IN LISTS sums_sources)
    file(SHA256 "${source}" hash)
    string(SHA256 sums_version "${sums_version}${hash}")
endforeach()
string(SUBSTRING "${sums_version}" 0 16 sums_version)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/sums_version.h"
     CONTENT "#pragma once\ninline constexpr auto sumsVersion = \"@sums_version@\";\n" @ONLY)
