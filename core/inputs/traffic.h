#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::inputs {

/// A spec can name sizes that vary together from call to call: "f32[N,80], f32[N,4], N=1000..3000". Both ends
/// can be drawn. These functions throw SpecError.
class Traffic {
public:
    explicit Traffic(std::string_view spec);

    bool varies() const { return !sizes_.empty(); }
    /// The spec of one call. The same seed and number always give the same one.
    std::string draw(std::uint64_t seed, int number) const;
    /// With every size at the top of its range.
    std::string largest() const;

private:
    struct Size {
        std::int64_t low = 0;
        std::int64_t high = 0;
    };
    struct Word {
        std::size_t start = 0;
        std::string name;
    };
    std::string with(const std::map<std::string, std::int64_t>& values) const;

    std::string text_; ///< Without the ranges.
    std::map<std::string, Size> sizes_;
    std::vector<Word> words_;
};

} // namespace fusescope::inputs
