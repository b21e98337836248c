#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fusescope::analysis {

/// A set of moments, as stretches of time that are in order and do not touch.
class TimeSpans {
public:
    using Span = std::pair<std::int64_t, std::int64_t>;

    TimeSpans() = default;
    /// They may overlap, and come in any order.
    explicit TimeSpans(std::vector<Span> spans) {
        if (!std::ranges::is_sorted(spans, {}, &Span::first))
            std::ranges::sort(spans, {}, &Span::first);
        for (const Span& span : spans) {
            if (!spans_.empty() && span.first <= spans_.back().second)
                spans_.back().second = std::max(spans_.back().second, span.second);
            else if (span.second > span.first)
                spans_.push_back(span);
        }
    }

    const std::vector<Span>& spans() const { return spans_; }

    TimeSpans without(const TimeSpans& others) const {
        TimeSpans rest;
        auto hole = others.spans_.begin();
        for (auto [from, to] : spans_) {
            for (; hole != others.spans_.end() && hole->first < to && from < to; ++hole) {
                if (hole->first > from)
                    rest.spans_.emplace_back(from, hole->first);
                from = std::max(from, hole->second);
                if (hole->second > to)
                    break; // It reaches into the next span too.
            }
            if (from < to)
                rest.spans_.emplace_back(from, to);
        }
        return rest;
    }

    bool reaches(std::int64_t from, std::int64_t to) const {
        const auto span = std::ranges::upper_bound(spans_, from, {}, &Span::second);
        return from < to && span != spans_.end() && span->first < to;
    }

    std::int64_t lengthWithin(std::int64_t from, std::int64_t to) const {
        std::int64_t length = 0;
        for (auto span = std::ranges::upper_bound(spans_, from, {}, &Span::second);
             span != spans_.end() && span->first < to; ++span)
            length += std::min(span->second, to) - std::max(span->first, from);
        return length;
    }

private:
    std::vector<Span> spans_;
};

} // namespace fusescope::analysis
