// OpenRanges for python/fusescope/open_ranges.py.

#include "app/record/open_ranges.h"

namespace fusescope {
namespace {

struct Range;
struct Context {};
using Ranges = record::OpenRanges<Range, Context>;

} // namespace

extern "C" void* fusescopeOnRangeBegun() {
    return reinterpret_cast<void*>(&Ranges::begun);
}

extern "C" void* fusescopeOnRangeEnded() {
    return reinterpret_cast<void*>(&Ranges::ended);
}

extern "C" void fusescopeBeforeAnyProfilerStarts(void* end) {
    Ranges::beforeAnyProfilerStarts(reinterpret_cast<Ranges::End>(end));
}

extern "C" int fusescopeBeforeOursStops(void* end) {
    return Ranges::beforeOursStops(reinterpret_cast<Ranges::End>(end));
}

extern "C" void fusescopeAfterOursStopped() {
    Ranges::afterOursStopped();
}

} // namespace fusescope
