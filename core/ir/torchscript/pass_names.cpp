#include "core/ir/torchscript/pass_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace fusescope::ir {
namespace {

std::string wordAfter(std::string_view text, std::string_view lead) {
    const auto start = text.find(lead);
    if (start == std::string_view::npos)
        return {};
    text.remove_prefix(start + lead.size());
    return {text.begin(),
            std::ranges::find_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0; })};
}

/// The function that really ran, where the log calls it something else.
std::string realName(const std::string& logged) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 6> names{{
        {"inlining", "Inline"},
        {"Fusion", "FuseTensorExprs"},
        {"specializeAutogradZero", "SpecializeAutogradZero"},
        {"customPostPasses", "CustomPostPasses"},
        {"runProfilingOptimizations", "EliminateDeadCode"},
        {"customPrePasses", "CustomPrePasses"},
    }};
    for (const auto& [from, to] : names)
        if (logged == from)
            return std::string(to);
    return logged;
}

} // namespace

std::optional<PassNames::Pass> PassNames::after(std::string_view heading) {
    if (heading.starts_with("Before inlining"))
        return Pass{.name = "Preoptimize"};
    if (heading.starts_with("Before runProfilingOptimizations"))
        return Pass{.name = "Profiled", .stage = Stage::Profiled};
    const std::string logged = heading.starts_with("After ") ? wordAfter(heading, "After ") : "";
    // The last two are logged once for each differentiable subgraph, in the middle of a pass.
    if (logged.empty() || heading.find("beginning of") != std::string_view::npos ||
        logged == "guardDifferentiableGraph" || logged == "UpdateDifferentiableGraphRequiresGrad")
        return std::nullopt;
    const std::string announced = std::exchange(announced_, wordAfter(heading, ", before "));
    Pass pass{.name = realName(logged), .onlyIfChanged = logged.starts_with("custom")};
    if (!announced.empty() && announced != logged) // Two passes share this dump.
        pass.name = realName(announced) + '+' + pass.name;
    return pass;
}

} // namespace fusescope::ir
