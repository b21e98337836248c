#include "core/analysis/torchscript/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {
namespace {

std::string adviceFor(std::string_view kind) {
    const std::string_view name = ir::unqualified(kind);
    const std::string_view twin = name.substr(0, name.size() - 1);
    const std::string use = concat("Use aten::", twin, " instead: write y = ");
    for (const auto& [op, sign] : {std::pair{"add", '+'}, {"sub", '-'}, {"mul", '*'}, {"div", '/'}})
        if (twin == op)
            return concat(use, "y ", sign, " z for y ", sign, "= z or y.", name, "(z).");
    if (contains(twin, "elu") || twin.starts_with("hard") || twin == "threshold" || twin == "silu" ||
        twin == "mish")
        return concat("Use aten::", twin, " instead: give the module or the function inplace=False.");
    return concat(use, "y.", twin, "(...) for y.", name, "(...).");
}

/// It writes to an input, an attribute or part of another tensor, where a new tensor would not have its
/// effect.
bool writesForOthers(const SavedGraph& saved, ir::Graph::Index index) {
    static const std::set<std::string_view> shared{"GetAttr", "select", "slice", "narrow"};
    const ir::Graph::Index target = saved.input(index, 0);
    return target == 0 || (target != ir::Graph::none && shared.contains(ir::unqualified(saved[target].kind)));
}

} // namespace

void inPlaceOp(const Evidence& evidence, Findings& findings) {
    std::map<std::string_view, std::vector<const UnfusedOp*>> byKind;
    for (const UnfusedOp& op : evidence.unfused)
        if (op.refusal->reason == "in-place" && (op.fusibleBefore || op.fusibleAfter) &&
            !writesForOthers(evidence.saved, op.origin))
            byKind[op.kind].push_back(&op);
    for (const auto& [kind, ops] : byKind) {
        Finding finding{.code = "in-place-op", .title = concat(kind, " is in place, so it cannot fuse")};
        evidence.place(ops, finding);
        finding.message = concat("The fuser never takes an op that writes to its input. ", kind,
                                 " is next to an op that could fuse", evidence.places(finding), '.');
        finding.advice = adviceFor(kind);
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
