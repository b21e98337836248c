#include "core/analysis/torchscript/rules.h"

#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

/// Elementwise ops that the fuser does not know, in ops that it does. Any other op that it refuses, such as a
/// reduction or dropout, would only move its cost if it were spelled differently.
const std::map<std::string_view, std::string_view> spellings{
    {"aten::addcdiv", "x + y / z for torch.addcdiv(x, y, z)"},
    {"aten::bitwise_not", "mask == 0 for ~mask"},
    {"aten::celu", "F.elu(x) for F.celu(x)"},
    {"aten::clamp_max", "torch.clamp(x, max=c) for torch.clamp_max(x, c)"},
    {"aten::clamp_min", "torch.clamp(x, min=c) for torch.clamp_min(x, c)"},
    {"aten::deg2rad", "x * (math.pi / 180) for torch.deg2rad(x)"},
    {"aten::exp2", "torch.exp(x * math.log(2)) for torch.exp2(x)"},
    {"aten::hypot", "torch.sqrt(x * x + y * y) for torch.hypot(x, y)"},
    {"aten::log_sigmoid", "-F.softplus(-x) for F.logsigmoid(x)"},
    {"aten::logical_and", "mask & other for torch.logical_and(mask, other)"},
    {"aten::logical_not", "mask == 0 for torch.logical_not(mask)"},
    {"aten::logical_or", "mask | other for torch.logical_or(mask, other)"},
    {"aten::logit", "torch.log(x / (-x + 1)) for torch.logit(x)"},
    {"aten::maximum", "torch.max(x, y) for torch.maximum(x, y)"},
    {"aten::minimum", "torch.min(x, y) for torch.minimum(x, y)"},
    {"aten::rad2deg", "x * (180 / math.pi) for torch.rad2deg(x)"},
    {"aten::rsub", "-x + c for c - x"},
    {"aten::selu", "1.050701 * F.elu(x, 1.673263) for F.selu(x)"},
    {"aten::square", "x * x for torch.square(x)"},
};

/// What the user can do about it; empty if there is nothing.
std::string adviceFor(const Evidence& evidence, const UnfusedOp& op) {
    const std::string& reason = op.refusal->reason;
    if (reason == "unsupported-type")
        return "Convert to a floating-point dtype before the chain, or move this op out of it.";
    if (reason == "not-constant" && !evidence.run.setup.backward)
        return "Put the model in eval() mode and pass it through " + evidence.jit("freeze") +
               ", which makes attributes "
               "constants.";
    const auto known = spellings.find(op.kind);
    return reason == "unsupported-op" && known != spellings.end()
               ? concat("Spell it with ops that fuse: ", known->second, '.')
               : "";
}

} // namespace

void unsupportedOp(const Evidence& evidence, Findings& findings) {
    std::map<std::pair<std::string, std::string_view>, std::vector<const UnfusedOp*>> byCause;
    for (const UnfusedOp& op : evidence.unfused)
        if ((op.fusibleBefore || op.fusibleAfter) && !adviceFor(evidence, op).empty())
            byCause[{op.refusal->reason, op.kind}].push_back(&op);
    for (const auto& [cause, ops] : byCause) {
        Finding finding{.code = cause.first == "unsupported-type" ? cause.first : "unsupported-op",
                        .title = concat(cause.second, " breaks a chain that could fuse"),
                        .advice = adviceFor(evidence, *ops.front())};
        evidence.place(ops, finding);
        finding.message = concat(cause.second, " stands next to fusible ops", evidence.places(finding), ". ",
                                 ops.front()->refusal->detail);
        if (cause.first == "not-constant")
            finding.setting = {"--apply", "frozen"};
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
