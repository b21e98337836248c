#pragma once

#include "core/run/run.h"

#include <set>

namespace fusescope::reports::page {

/// One event or call, or a block that stands for several short ones in a row.
struct Bar {
    std::int64_t start = 0;
    std::int64_t end = 0;
    Id id = 0; ///< An event or a call; 0 for a block of a long run's events that were not read.
    bool isCall = false;
    int count = 1;

    bool isBlock() const { return count > 1 || id == 0; }
};

/// One of the window's sections, cut down to fit a page.
struct Section {
    std::string title;
    std::string place; ///< The thread or GPU.
    run::EventKind kind = run::EventKind::Node;
    std::vector<std::vector<Bar>> lanes;
};

struct Lanes {
    std::vector<Section> sections;
    std::int64_t grainNs = 0;   ///< Bars shorter than this, and as close together, are merged. 0: none is.
    std::int64_t merged = 0;    ///< Events that have no bar of their own.
    std::int64_t dropped = 0;   ///< Events nested too deeply, or on one track too many.
    std::int64_t wholeFrom = 0; ///< Nothing that starts in this range is merged.
    std::int64_t wholeTo = 0;
};

/// At most about `mostBars`, half of which may go to keeping the last call whole. The events in `kept` are
/// never merged.
Lanes arrangeLanes(const run::Run& run, std::size_t mostBars, const std::set<run::EventId>& kept);

} // namespace fusescope::reports::page
