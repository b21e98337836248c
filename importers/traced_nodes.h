#pragma once

#include "importers/op_arguments.h"
#include "importers/python_places.h"

#include <unordered_map>

namespace fusescope::importers {

/// Where in a program an op ran.
struct OpPlace {
    ir::ModuleId module = 1;
    ir::LocationId location = 0;
    ir::NodeId forward = 0; ///< The op that it is a part of the derivative of.
    bool inBackward = false;
    bool isCompiled = false;
};

/// The nodes of a trace's ops. An op is the same node in every step in which it has the same arguments and
/// place, and as many like it before it. Each node has one version, under the same id.
class TracedNodes {
public:
    TracedNodes(ir::Program& program, const ArgumentTable& arguments)
        : program_(program), arguments_(arguments), places_(program) {}

    /// Ops of different `family` never share a node. `turn` is the step. 0 once there are too many nodes.
    ir::NodeId of(run::NameId name, std::string_view kind, Id arguments, OpPlace place, int family, Id turn);
    /// A copy of a node that was made for another trace.
    ir::NodeId like(const ir::Program& other, ir::NodeId node);
    /// Makes a step's plans of the nodes that it ran, in order.
    void addPlans(const std::string& kind, const std::vector<ir::NodeId>& order);

    PythonPlaces& places() { return places_; }
    bool isFull() const;

private:
    using Key = std::array<Id, 6>;
    struct Hash {
        std::size_t operator()(const Key& key) const;
    };
    struct Alike {
        std::vector<ir::NodeId> nodes;
        Id turn = 0;
        std::size_t seenInTurn = 0;
    };

    ir::NodeId add(ir::Node version, const std::string& result, const OpPlace& place);
    ir::PlanId addPlan(ir::Plan plan, const std::vector<ir::NodeId>& order);

    ir::Program& program_;
    const ArgumentTable& arguments_;
    PythonPlaces places_;
    std::unordered_map<Key, Alike, Hash> alike_;
    std::map<std::string, ir::TypeId> types_;
    std::vector<bool> inBackward_{false}; ///< These two are by NodeId.
    std::vector<bool> inPlan_;
};

} // namespace fusescope::importers
