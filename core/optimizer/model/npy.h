#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <vector>

namespace fusescope::optimizer {

/// The start of a NumPy `.npy` file, of any version.
struct NpyHeader {
    std::string type; ///< NumPy's code without the byte order: "f4".
    bool bigEndian = false;
    bool fortranOrder = false;
    std::vector<std::int64_t> shape;
};

/// Leaves the stream at the data. Throws std::runtime_error.
NpyHeader readNpyHeader(std::istream& in);
/// For little-endian data in row order.
void writeNpyHeader(std::ostream& out, const NpyHeader& header);

} // namespace fusescope::optimizer
