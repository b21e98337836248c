#pragma once

#include "core/analysis/common/evidence.h"

namespace fusescope::analysis::rules {

/// Some ops that a finding is about, with what each could save, by the function that called them.
class OpPlaces {
public:
    explicit OpPlaces(const Evidence& evidence) : evidence_(evidence) {}

    void add(ir::NodeId node, std::int64_t savingNs);
    bool empty() const { return places_.empty(); }
    /// Of the judged time of that GPU.
    double shareOn(const Breakdown::Device& device) const;
    /// "forward at net.py:14, in RMSNorm (12 ms, of which 9 ms could go); ..." for those that could save
    /// most.
    std::string inWords() const;
    /// Gives the finding its nodes, an example, its stake and its remedy.
    void complete(Finding& finding, const Breakdown::Device& device, bool savesLaunches) const;

    std::int64_t ns = 0;
    std::int64_t savingNs = 0;
    std::int64_t launches = 0;

private:
    struct Place {
        std::string name;
        std::string_view type; ///< Of its modules, if all have the same.
        std::int64_t ns = 0;
        std::int64_t savingNs = 0;
        ir::NodeId costliest = 0;
    };
    std::vector<const Place*> ranked() const;

    const Evidence& evidence_;
    std::map<std::string, Place> places_;
    std::map<ir::NodeId, double> shares_;
};

/// For each step's graph, forward and backward, its nodes that launched work, in the order that they ran.
std::vector<std::vector<ir::NodeId>> opsInOrder(const Evidence& evidence);

} // namespace fusescope::analysis::rules
