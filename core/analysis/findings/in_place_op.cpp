#include "core/analysis/findings/rules.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {

void inPlaceOp(const Evidence& evidence, Findings& findings) {
    std::map<std::string_view, std::vector<const UnfusedOp*>> byKind;
    for (const UnfusedOp& op : evidence.unfused)
        if (op.refusal->reason == "in-place")
            byKind[op.kind].push_back(&op);
    for (const auto& [kind, ops] : byKind) {
        const auto breaking = std::ranges::count_if(
            ops, [](const UnfusedOp* op) { return op->fusibleBefore || op->fusibleAfter; });
        if (breaking == 0)
            continue;
        Finding finding{.code = "in-place-op", .title = concat(kind, " is in place, so it cannot fuse")};
        evidence.place(ops, finding);
        finding.message =
            concat("The fuser never takes an op that writes to its input. ", kind,
                   ops.size() > 1 ? concat(" is in ", plural(std::ssize(ops), "place"), ", the costliest")
                                  : " is used",
                   evidence.at(finding.nodes.front()),
                   breaking == std::ssize(ops) ? (breaking == 1 ? ", and is" : ", and each is")
                                               : concat(", and ", breaking, " of them are"),
                   " next to an op that could fuse.");
        finding.advice = concat("Use ", kind.substr(0, kind.size() - 1),
                                " instead: write y = y + z for y += z, and give modules inplace=False.");
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
