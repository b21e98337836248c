#pragma once

#include "core/ir/program.h"
#include "core/ir/torchscript/matching.h"

#include <map>
#include <unordered_map>

namespace fusescope::ir::text {

/// A written graph that has become a program's.
struct Recorded {
    const WrittenGraph* written = nullptr;
    std::vector<NodeId> ids; ///< One for each written node.
    GraphId graph = 0;
};

/// What a graph is the next state of: the pass before, or the part of another plan that it is the plan of.
struct Ancestry {
    const Recorded* recorded = nullptr;
    int owner = WrittenNode::none;
    bool isCopy = false; ///< Its nodes are only like those, as a fallback's are like its group's.
};

/// Turns written graphs into a program's rows, in which a node keeps its id and a value its first name.
class ProgramBuilder {
public:
    explicit ProgramBuilder(Program& program) : program_(program) {}

    Recorded record(const WrittenGraph& written, PlanId plan, Ancestry ancestry);

private:
    void identify(Recorded& now, PlanId plan, Ancestry ancestry);
    NodeId admit(const WrittenNode& node, std::vector<NodeId> origins);
    std::vector<ValueId> nameValues(const Recorded& now);
    void inheritValues(const WrittenNode& node, NodeId id, std::vector<ValueId>& values) const;
    LocationId locationOf(std::string_view place);
    ModuleId moduleOf(std::string_view scope);

    Program& program_;
    std::vector<VersionId> latest_{0}; ///< By NodeId.
    std::map<std::tuple<PlanId, NodeId, int, bool>, NodeId> boundaries_;
    std::unordered_map<std::string_view, TypeId> types_;
    std::unordered_map<std::string_view, SourceId> sources_;
    std::map<std::pair<SourceId, int>, LocationId> locations_;
    std::map<std::pair<ModuleId, std::string_view>, ModuleId> modules_;
};

} // namespace fusescope::ir::text
