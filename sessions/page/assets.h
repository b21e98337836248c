#pragma once

#include <string_view>

/// The files in resources/page, embedded by the build.
namespace fusescope::sessions::page {

extern const std::string_view markup;
extern const std::string_view style;
extern const std::string_view script;

} // namespace fusescope::sessions::page
