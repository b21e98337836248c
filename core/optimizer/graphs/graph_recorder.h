#pragma once

#include "core/optimizer/graphs/locator.h"

#include <unordered_set>

namespace fusescope::optimizer {

/// Turns live graphs into a program's snapshots, tagging their nodes so that each keeps one id.
class GraphRecorder {
public:
    /// Where a node was last seen.
    struct Home {
        ir::PlanId plan = 0;
        ir::NodeId holder = 0; ///< The innermost node whose nested graph it was in, or 0.
        bool reverse = false;  ///< That graph was a backward one.
    };

    explicit GraphRecorder(ir::Program& program) : program_(program), locator_(program) {}

    /// Returns `previous` if the graph is the same as that snapshot.
    ir::GraphId record(jit::Graph& graph, ir::PlanId plan, ir::GraphId previous);

    const Home& homeOf(ir::NodeId node) const { return states_[node].home; }
    const ir::Node& latest(ir::NodeId node) const { return program_.versions[states_[node].version]; }
    void setRootModule(ir::ModuleId module) { locator_.setRoot(module); }
    bool sawTrace() const { return locator_.sawTrace(); }

private:
    struct NodeState {
        ir::VersionId version = 0;
        int seenIn = 0; ///< The number of the last snapshot that held it.
        Home home;
    };
    struct Place {
        ir::NodeId parent = 0;
        int block = 0;
        Home home;
    };
    struct Newcomer {
        jit::Node* node = nullptr;
        jit::Node* holder = nullptr;
        bool reverse = false;
    };

    // Identity, in node_identity.cpp.
    void findNewcomers(jit::Block& block, jit::Node* holder, bool reverse, std::vector<Newcomer>& found);
    void identify(std::vector<Newcomer>& newcomers);
    ir::NodeId admit(jit::Node& node, ir::NodeIdentity identity);
    ir::NodeIdentity identityOf(const Newcomer& newcomer);
    std::vector<ir::NodeId> membersOf(jit::Graph& subgraph) const;
    std::vector<ir::NodeId> forwardNodesOf(const Newcomer& newcomer) const;
    void inferReplacements(const std::vector<Newcomer>& newcomers, ir::NodeId firstNew);
    void inherit(ir::NodeIdentity& identity, const jit::Node& node) const;

    // Content, in graph_recorder.cpp.
    void recordBlock(jit::Block& block, const Place& place, std::vector<ir::ValueId>& values,
                     ir::Snapshot& order);
    void recordNode(jit::Node& node, ir::NodeId id, const Place& place, std::vector<ir::ValueId>& values,
                    ir::Snapshot& order);
    void describeOutputs(const jit::Node& node, const ir::Node* before, ir::Node& version);
    std::string attributeText(const jit::Node& node, c10::Symbol name);
    ir::NodeId boundaryId(const Place& place, bool isResult);
    ir::ValueId newValue(const jit::Value& value, ir::NodeId producer);
    ir::TypeId typeId(const c10::TypePtr& type);

    ir::Program& program_;
    Locator locator_;
    int snapshots_ = 0;
    std::vector<NodeState> states_{1};     ///< By NodeId.
    std::vector<ir::NodeId> producers_{0}; ///< By ValueId.
    std::map<std::tuple<ir::PlanId, ir::NodeId, int, bool>, ir::NodeId> boundaries_;
    std::unordered_set<std::string> valueNames_;
    std::unordered_map<std::string, int> lastSuffixes_;
    std::unordered_map<const c10::Type*, std::pair<c10::TypePtr, ir::TypeId>> typesByAddress_;
    std::unordered_map<std::string, ir::TypeId> typesByText_;
    std::unordered_map<c10::Symbol, std::string> symbolNames_;
    ir::Node scratch_; ///< Reused, since nearly every node turns out to be unchanged.
};

/// A node's graph attributes, forward first.
std::vector<c10::Symbol> nestedGraphs(const jit::Node& node);

} // namespace fusescope::optimizer
