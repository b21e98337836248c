#pragma once

#include <string>

namespace fusescope::ir::text {

/// Takes colour codes out, and takes off what a log or a comment has put before each line of a printed graph:
/// a timestamp, "[rank0]:", "#". Every line keeps its number.
std::string withoutPrefixes(std::string text);

} // namespace fusescope::ir::text
