#pragma once

#include "core/analysis/comparison.h"

#include <QColor>
#include <QString>

namespace fusescope::ui {

/// One figure of a variant: a column of the Compare view's table, and a tab of its chart.
struct Measure {
    const char* title;
    const char* meaning;
    /// A figure with no interval has its value at both ends.
    std::optional<analysis::Estimate> (*of)(const analysis::VariantSummary&);
    QString (*format)(double);
    /// Its value for the baseline is a line across the chart.
    bool isTime = false;
    /// The chart cuts bars at this many times the baseline, so that one slow variant does not flatten the
    /// rest.
    double cutAt = 0;
    const char* intervalName = "95% interval";

    /// "1.20 ms to 1.31 ms"; empty where there is no interval.
    QString interval(const analysis::Estimate& figure) const;
};

/// Those that any of the variants has.
std::vector<const Measure*> measuresOf(const analysis::Comparison& comparison);

/// Green when faster, red when slower or failed, and otherwise neutral.
QColor verdictColor(const analysis::VariantSummary& variant);

} // namespace fusescope::ui
