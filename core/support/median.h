#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace fusescope {

/// The middle value, or halfway between the middle two. Every median that Fusescope shows is this one. 0 of
/// no values.
template <class Number>
Number median(std::vector<Number> values) {
    if (values.empty())
        return 0;
    const auto upper = values.begin() + std::ssize(values) / 2;
    std::nth_element(values.begin(), upper, values.end());
    return values.size() % 2 == 1 ? *upper : std::midpoint(*std::max_element(values.begin(), upper), *upper);
}

} // namespace fusescope
