#pragma once

#include "core/ir/program.h"

#include <map>
#include <string_view>

namespace fusescope::ir {

/// Adds the graphs that torch.compile prints to a program: FX graphs as Python, and the code that Inductor
/// generates.
///
/// Text has no identities. Within a plan, a node is the same in two graphs if its name and its op are. A new
/// one is taken to come from the first of Dynamo's nodes on its line.
class TextGraphs {
public:
    explicit TextGraphs(Program& program) : program_(program) {}

    void addFxGraph(PlanId plan, std::string_view text, std::string name, Stage stage);
    /// As the plan's Optimized pass, with a group for each kernel that it launches.
    void addOutputCode(PlanId plan, std::string_view text);
    /// The plan's graphs from now on end in this break.
    void endWith(const GraphBreak& broken);

    /// `code` is the line's text, if it is known.
    LocationId locate(std::string_view path, int line, std::string_view function, std::string_view code,
                      LocationId caller = 0);

private:
    struct Known {
        NodeId id = 0;
        Output output;
        VersionId version = 0;
    };

    struct PlanState {
        NodeId entry = 0;
        NodeId exit = 0;
        std::vector<Attribute> ending;
        std::map<std::string, Known, std::less<>> nodes; ///< By name, as last seen.
        std::map<LocationId, NodeId> traced;             ///< Dynamo's first on each line.
    };

    class Launches;

    PlanState& stateOf(PlanId plan);
    ValueId addValue(std::string_view name);
    TypeId typeOf(std::string_view text);
    void addStatement(PlanId plan, std::string_view statement, LocationId line, Stage stage, Snapshot& body);
    void addPass(PlanId plan, std::vector<Output> arguments, const Snapshot& body,
                 std::vector<ValueId> results, std::string name, Stage stage);

    Program& program_;
    std::map<PlanId, PlanState> plans_;
    std::map<std::string, int, std::less<>> valueNames_;
    std::map<std::string, TypeId, std::less<>> types_;
    std::map<std::pair<std::string, int>, SourceId> lines_;
    std::map<std::tuple<LocationId, SourceId, std::string>, LocationId> frames_;
};

/// The text between the first `before` and the next `after`. Empty if either is missing.
std::string_view textBetween(std::string_view text, std::string_view before, std::string_view after);

/// Python's identifiers, in order, without attributes after a dot.
std::vector<std::string_view> namesIn(std::string_view code);

/// "torch.ops.aten.add.Tensor" gives "aten::add", and "torch.nn.functional.relu" gives "torch::relu".
std::string kindOfCallee(std::string_view callee);

/// "forward after line 9" for Dynamo's "torch_dynamo_resume_in_forward_at_9", with the function's own name.
std::pair<std::string, std::string> planAndFunctionName(std::string_view name);

} // namespace fusescope::ir
