#include "importers/snapshot_stacks.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "importers/run_assembler.h"

namespace fusescope::importers {
namespace {

using profiler::Doing;

constexpr Id mostPlaces = 1'000'000;
constexpr std::size_t deepestStack = 500;
constexpr std::size_t longestName = 1000;

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
    const std::size_t end = text.starts_with(before) ? text.find(after, before.size()) : text.npos;
    return end == text.npos ? "" : text.substr(before.size(), end - before.size());
}

/// The dispatcher's class "mul_Tensor" is the op aten::mul with its overload.
std::string opOfClass(std::string_view name) {
    const auto overload = std::ranges::adjacent_find(
        name, [](char first, char second) { return first == '_' && second >= 'A' && second <= 'Z'; });
    name = {name.begin(), overload};
    for (const std::string_view ending :
         {"_dim", "_self", "_int", "_dtype", "_dtype_layout", "_device", "_memory_format"})
        name.remove_suffix(name.ends_with(ending) ? ending.size() : 0);
    return concat("aten::", name);
}

Doing doingIn(std::string_view file, std::string_view function) {
    if (function.starts_with("torch::autograd::Engine::") || contains(file, "torch/autograd/graph.py") ||
        (file.ends_with("torch/autograd/function.py") && function == "backward") ||
        (file.ends_with("torch/utils/checkpoint.py") &&
         (function == "unpack_hook" || function == "backward")))
        return Doing::Backward;
    if (function.starts_with("at::cuda::") &&
        (contains(function, "Workspace") || contains(function, "BlasHandle")))
        return Doing::Workspace;
    if (contains(file, "torch/optim/"))
        return Doing::Optimizing;
    const bool makesWeights =
        contains(file, "torch/nn/modules/") && (function == "__init__" || function == "_apply");
    return makesWeights || function == "from_pretrained" || function.starts_with("foreach_all_gather")
               ? Doing::Weights
               : Doing::Forward;
}

std::string shownName(std::string_view text) {
    return validUtf8(text.substr(0, longestName));
}

void requireFewPlaces(Id count) {
    if (count > mostPlaces)
        throw UserError(
            concat("its stacks have more than the limit of ", formatCount(mostPlaces), " frames"));
}

} // namespace

Id SnapshotStacks::frame(std::string_view file, std::int64_t line, std::string_view function) {
    const auto [known, isNew] = knownFrames_.try_emplace({file.data(), line, function.data()});
    if (!isNew)
        return known->second;
    Frame frame{.line = toCount(line), .function = function, .doing = doingIn(file, function)};
    if (const std::string_view op = between(function, "at::_ops::", "::call"); !op.empty())
        frame.op = ops_.add(shownName(opOfClass(op)));
    if (const std::string_view backward = between(function, "torch::autograd::generated::", "::");
        contains(backward, "Backward")) {
        frame.op = ops_.add(shownName(backward));
        frame.isAutograds = true;
    }
    const bool isPython = file.ends_with(".py") || file.starts_with("<ipython") || file == "<stdin>";
    if (isPython && !contains(file, "-packages/torch/")) {
        ir::SourceId& source = sources_[file];
        source = source != 0 ? source : program_.sources.add({ir::SourceKind::Missing, shownName(file)});
        frame.source = source;
    }
    requireFewPlaces(frames_.size());
    return known->second = frames_.add(frame);
}

Id SnapshotStacks::label(std::span<const Id> stack) {
    Id op = 0;
    Id function = 0;
    ir::LocationId location = 0;
    Doing doing = Doing::Forward;
    for (std::size_t depth = std::min(stack.size(), deepestStack); depth-- > 0;) {
        const Frame& frame = frames_[stack[depth]];
        Id& outermost = frame.isAutograds ? function : op;
        outermost = outermost != 0 ? outermost : frame.op;
        doing = std::max(doing, frame.doing);
        if (frame.source == 0)
            continue;
        ir::LocationId& known = locations_[{location, stack[depth]}];
        if (known == 0)
            known = program_.locations.add({location, frame.source, frame.line, shownName(frame.function)});
        location = known;
    }
    op = function != 0 ? function : op;
    Id& label = knownLabels_[{op, location, doing}];
    if (label == 0)
        label = labels_.add({op != 0 ? ops_[op] : "", location, doing});
    requireFewPlaces(std::max(program_.locations.size(), labels_.size()));
    return label;
}

} // namespace fusescope::importers
