#include "core/analysis/findings/rules.h"

#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

bool breaksAChain(const UnfusedOp& op) {
    const std::string& reason = op.refusal->reason;
    if (reason == "unsupported-op")
        return op.fusibleBefore && op.fusibleAfter && !isLibraryOp(op.kind);
    return (reason == "unsupported-type" || reason == "not-constant") &&
           (op.fusibleBefore || op.fusibleAfter);
}

std::string adviceFor(const std::string& reason, std::string_view kind) {
    if (reason == "unsupported-type")
        return "Convert to a floating-point dtype before the chain, or move this op out of it.";
    if (reason == "not-constant")
        return "Put the model in eval() mode and pass it through torch.jit.freeze, which makes attributes "
               "constants.";
    static const std::map<std::string_view, std::string_view> spellings{
        {"aten::square", "x * x for torch.square(x)"},
        {"aten::rsub", "-x + c for c - x"},
        {"aten::exp2", "torch.exp(x * math.log(2)) for torch.exp2(x)"},
        {"aten::clamp_min", "torch.clamp(x, min=c) for torch.clamp_min(x, c)"},
        {"aten::clamp_max", "torch.clamp(x, max=c) for torch.clamp_max(x, c)"},
    };
    if (const auto known = spellings.find(kind); known != spellings.end())
        return concat("Spell it with ops that fuse: ", known->second, '.');
    return "If it works element by element, spell it with ops that fuse. If not, gather the elementwise ops "
           "on one "
           "side of it.";
}

} // namespace

void unsupportedOp(const Evidence& evidence, Findings& findings) {
    std::map<std::pair<std::string, std::string_view>, std::vector<const UnfusedOp*>> byCause;
    for (const UnfusedOp& op :
         evidence.unfused) // Autodiff writes the backward graph, so nobody can mend that.
        if (breaksAChain(op) && evidence.program.plans[op.refusal->plan].kind != ir::PlanKind::Backward)
            byCause[{op.refusal->reason, op.kind}].push_back(&op);
    for (const auto& [cause, ops] : byCause) {
        Finding finding{.code = cause.first == "unsupported-type" ? cause.first : "unsupported-op",
                        .title = concat(cause.second, " breaks a chain that could fuse"),
                        .advice = adviceFor(cause.first, cause.second)};
        evidence.place(ops, finding);
        finding.message = concat(cause.second, " stands next to fusible ops in ",
                                 plural(std::ssize(ops), "place"), ops.size() > 1 ? ", the costliest" : "",
                                 evidence.at(finding.nodes.front()), ". ", ops.front()->refusal->detail);
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
