#include "core/analysis/estimate/estimated.h"

#include "core/support/text.h"

#include <cmath>

namespace fusescope::analysis {
namespace {

std::string roughly(double ns) {
    const double unit = std::pow(10, std::floor(std::log10(std::max(ns, 10.0))) - 1);
    std::string text = formatDuration(std::llround(std::min(std::round(ns / unit) * unit, 1e18)));
    // A third digit would claim more than an estimate knows.
    if (const std::size_t space = text.find(' '); text.find('.') < space)
        text.erase(text[space - 2] == '.' ? space - 2 : space - 1, text[space - 2] == '.' ? 2 : 1);
    return text;
}

} // namespace

Estimated& Estimated::operator+=(const Estimated& more) {
    return *this = {ns + more.ns, lowNs + more.lowNs, highNs + more.highNs};
}

std::string Estimated::brief() const {
    return '~' + roughly(ns);
}

std::string Estimated::range() const {
    return concat(roughly(lowNs), " to ", roughly(highNs));
}

std::string Estimated::inWords() const {
    return concat("about ", roughly(ns), roughly(lowNs) == roughly(highNs) ? "" : concat(" (", range(), ')'));
}

} // namespace fusescope::analysis
