#pragma once

#include "core/analysis/facts/arithmetic.h"
#include "core/run/run.h"

#include <map>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// Each group, matrix product and convolution that ran, with what it must do and, where it was timed, what
/// bounds it.
struct Roofline {
    enum class Bound { Untimed, Memory, Arithmetic, Launching };
    struct Point : Arithmetic {
        ir::NodeId node = 0;
        ir::GroupId group = 0;
        std::string label;       ///< "Group 2", "conv2d in layer1.0.conv1"
        double unfusedBytes = 0; ///< Of a group, had its ops run one by one. 0 where that is unknown.
        double runsPerCall = 0;
        double ns = 0; ///< Of one run.
        Bound bound = Bound::Untimed;
        double shareOfRoof = 0;

        /// "Bound by memory, at 62% of what the device can do."
        std::string verdict() const;
    };

    explicit Roofline(const run::Run& run);
    const Point* find(ir::NodeId node) const;
    bool isTimed() const { return bytesPerSecond > 0 && !points.empty(); }

    std::vector<Point> points; ///< The costliest first.
    double bytesPerSecond = 0;
    std::map<std::string, double> operationsPerSecond; ///< By dtype.
    std::string summary; ///< What perfect fusion could still gain; in preview, the traffic that fusion saves.
};

/// "memory", "arithmetic", "launching", or empty.
const char* nameOf(Roofline::Bound bound);
/// "1.50 GFLOP"
std::string formatOperations(double operations);

} // namespace fusescope::analysis
