#include "core/timeline/counter.h"

#include <algorithm>

namespace fusescope::timeline {
namespace {
constexpr std::size_t fanOut = 8;
}

void Counter::reserve(std::size_t values) {
    times_.reserve(values);
    levels_[0].reserve(values);
}

void Counter::append(std::int64_t time, float value) {
    if (!times_.empty() && times_.back() == time) {
        levels_[0].back() = value;
        return;
    }
    times_.push_back(time);
    levels_[0].push_back(value);
}

void Counter::summarize() {
    while (levels_.back().size() >= fanOut) {
        const std::vector<float>& below = levels_.back();
        std::vector<float> level(below.size() / fanOut);
        for (std::size_t i = 0; i < level.size(); ++i)
            level[i] = *std::max_element(below.data() + i * fanOut, below.data() + (i + 1) * fanOut);
        levels_.push_back(std::move(level));
    }
}

float Counter::valueAt(double time) const {
    const std::size_t count = countUpTo(time, 0);
    return count == 0 ? 0 : levels_[0][count - 1];
}

std::vector<float> Counter::maxima(double from, double step, int columns) const {
    std::vector<float> result;
    std::size_t before = countUpTo(from, 0);
    for (int column = 1; column <= columns; ++column) {
        const std::size_t after = countUpTo(from + step * column, before);
        result.push_back(maxOf(before == 0 ? 0 : before - 1, after));
        before = after;
    }
    return result;
}

std::size_t Counter::countUpTo(double time, std::size_t atLeast) const {
    const auto reached = [&](std::int64_t sample) { return static_cast<double>(sample) <= time; };
    std::size_t step = 1;
    for (; atLeast + step < times_.size() && reached(times_[atLeast + step - 1]); step *= 16)
        atLeast += step;
    const std::int64_t* first = times_.data();
    return static_cast<std::size_t>(
        std::partition_point(first + atLeast, first + std::min(atLeast + step, times_.size()), reached) -
        first);
}

float Counter::maxOf(std::size_t first, std::size_t last) const {
    float most = 0;
    for (std::size_t level = 0; first < last; ++level, first /= fanOut, last /= fanOut) {
        while (first < last && first % fanOut != 0)
            most = std::max(most, levels_[level][first++]);
        while (first < last && last % fanOut != 0)
            most = std::max(most, levels_[level][--last]);
    }
    return most;
}

} // namespace fusescope::timeline
