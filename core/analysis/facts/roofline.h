#pragma once

#include "core/analysis/facts/arithmetic.h"
#include "core/run/run.h"

#include <map>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// Each group, matmul and convolution that ran, with what it must do and, where it was timed, what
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
        std::vector<ir::NodeId> alike; ///< In a trace, all the nodes of this op with these inputs.
        std::string source;            ///< "model.py:14"
        std::int64_t lostNs = 0;       ///< Over all its runs, against the roof.

        /// "Bound by memory, at 62% of what the device can do."
        std::string verdict() const;
    };

    /// Of the ops in a trace, or in an eager program that ran on a GPU. Otherwise ofPlans().
    explicit Roofline(const run::Run& run);
    static Roofline ofPlans(const run::Run& run);
    const Point* find(ir::NodeId node) const;
    bool isTimed() const { return bytesPerSecond > 0 && !points.empty(); }

    bool isOfOps = false;
    bool isEstimated = false;  ///< See estimatedRoofline().
    std::vector<Point> points; ///< The costliest first, or of ops the one that loses most.
    double bytesPerSecond = 0;
    std::map<std::string, double> operationsPerSecond; ///< By dtype.
    std::string summary; ///< What perfect fusion could still gain; in preview, the traffic that fusion saves.

    Roofline() = default;

private:
    void addPlans(const run::Run& run);
    void addOps(const run::Run& run);
};

/// "memory", "arithmetic", "launching", or empty.
const char* nameOf(Roofline::Bound bound);
/// "1.50 GFLOP"
std::string formatOperations(double operations);

} // namespace fusescope::analysis
