#pragma once

#include <string>

namespace fusescope {

/// "xxh3:", then the digits that `xxhsum -H3` prints.
std::string hashOfFile(const std::string& path);

} // namespace fusescope
