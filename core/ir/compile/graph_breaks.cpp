#include "core/ir/compile/graph_breaks.h"

#include "core/ir/compile/text_graphs.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <regex>

namespace fusescope::ir {
namespace {

constexpr std::string_view anotherBreak = "*** While handling this graph break";
constexpr std::size_t longestQuote = 500;

constexpr Cause printing{"printing", "It prints or logs, which a graph cannot do.",
                         "Remove it, or put it under `if not torch.compiler.is_compiling():`."};
constexpr Cause tensorValue{"tensor-value", "Python reads a tensor's value.",
                            "Keep the value in a tensor: drop the .item() or .tolist(), and choose with "
                            "torch.where in place of an if.",
                            "torch._dynamo.config.capture_scalar_outputs=True"};
constexpr Cause tensorIndex{"tensor-index",
                            "A tensor is used where Python needs a number, so its value is read.",
                            "Index a tensor with a tensor of shape [1], or with index_select or index_copy_. "
                            "A list needs a Python int."};
constexpr Cause sideEffect{
    "checkpoint-side-effect",
    "Code under activation checkpointing changes a Python variable outside it, which the recomputation would "
    "change again.",
    "If the change need not be repeated in the backward pass, set "
    "torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint = True.",
    "torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint=True"};

/// The signs are of Dynamo's name for the cause alone, since its explanations and hints mention other causes.
constexpr KnownCause breaks[] = {
    {"non-constant __bool__|no meta kernel|non-integer tensor", {}},
    {"data-dependent branching|data-dependent jump|data dependent branching|generic_jump tensorvariable",
     {"data-dependent-branch", "An if or a while depends on a tensor's values.",
      "Compute both sides and choose with torch.where, or use torch.cond."}},
    {"tensor.item|_local_scalar_dense|data dependent operator", tensorValue},
    {"dynamic slicing|unsupported index(tensor)", tensorIndex},
    {"dynamic shape operator",
     {"data-dependent-size",
      "An op's result has a size that depends on the data, as with nonzero or a boolean index.",
      "Keep the size fixed with torch.where and a mask, or set "
      "torch._dynamo.config.capture_dynamic_output_shape_ops = True.",
      "torch._dynamo.config.capture_dynamic_output_shape_ops=True"}},
    {"builtin: print|builtinvariable(print)|logging.logger|logger not supported", printing},
    {"_dynamo.graph_break()|_dynamo.skip_frame()|disable()`d|torch._dynamo.disable",
     {"asked-for", "The code asks for a break, with graph_break() or torch.compiler.disable.",
      "Remove that if it is no longer needed."}},
    {"tensor.backward",
     {"backward", "It calls backward(), which Dynamo does not trace.",
      "Compile the forward pass alone, and call backward() outside it. That still runs compiled."}},
    {"rnn, gru",
     {"recurrent", "Dynamo does not trace nn.RNN, nn.GRU or nn.LSTM.",
      "Call it from a small function under torch.compiler.disable, so that the code after it is compiled. It "
      "is "
      "one library call already."}},
    {"marked as skipped|skipfiles|to unsupported builtin",
     {"untraceable-call", "It calls a function that Dynamo does not look into, such as one written in C.",
      "Move the call out of the compiled function. If it works on tensors, wrap it in "
      "torch.library.custom_op."}},
    {"requires_grad_()|tensor.requires_grad",
     {"requires-grad", "It changes whether a tensor requires a gradient.",
      "Set requires_grad before the compiled function is called."}},
    {"checkpoint-side-effect", sideEffect},
};

/// Without what Dynamo then met while it tried to resume.
std::string_view ownDetail(const GraphBreak& broken) {
    return std::string_view(broken.detail).substr(0, broken.detail.find(anotherBreak));
}

std::string onOneLine(std::string_view text) {
    std::vector<std::string_view> lines;
    for (const std::string_view line : split(text, '\n'))
        if (!trim(line).empty())
            lines.push_back(trim(line));
    static const std::regex address(" at 0x[0-9a-f]{1,16}");
    const std::string whole = std::regex_replace(join(lines, " "), address, "");
    return whole.size() > longestQuote ? whole.substr(0, whole.rfind(' ', longestQuote)) + " …" : whole;
}

/// The explanation, and then each hint.
std::vector<std::string_view> sectionsOf(const GraphBreak& broken) {
    constexpr std::string_view hint = "  Hint: ";
    std::string_view text = ownDetail(broken);
    text = text.substr(0, text.find("  Developer debug context"));
    std::vector<std::string_view> sections;
    for (std::size_t at = text.find(hint); at != text.npos; at = text.find(hint)) {
        sections.push_back(text.substr(0, at));
        text.remove_prefix(at + hint.size());
    }
    sections.push_back(text);
    return sections;
}

/// Dynamo gives the line at which the graph ended, and the backend's own message has the op's.
void placeBackendFailure(const Program& program, GraphBreak& broken) {
    std::string_view stack = textBetween(broken.detail, "Original traceback:", "Use tlparse");
    stack.remove_prefix(std::min(stack.rfind("File \""), stack.size()));
    const std::string_view path = textBetween(stack, "File \"", "\"");
    const std::string_view line = textBetween(stack, ", line ", ",");
    for (LocationId id = 1; id <= program.locations.size() && !path.empty(); ++id)
        if (const Location& frame = program.locations[id];
            program.sources[frame.source].path == path && concat(frame.line) == line)
            broken.location = id;
}

} // namespace

Cause causeOf(const GraphBreak& broken) {
    const std::string_view explanation = sectionsOf(broken).front();
    if (contains(explanation, "builtin operator `print`"))
        return printing;
    if (broken.kind.starts_with("Backend compiler") && contains(explanation, "_local_scalar_dense"))
        return tensorIndex;
    // The hint is the same inside an autograd.Function and the like, which Dynamo names where it can.
    if (contains(broken.kind, "Unsafe side effect") &&
        (!contains(explanation, "Operator: ") || contains(explanation, "Operator: torch.utils.checkpoint")))
        return sideEffect;
    // Dynamo may put a break off until the object is called, and then only its reason has the cause.
    const std::size_t reason =
        broken.kind.ends_with("(delayed)") ? explanation.find("Reason: ") : explanation.npos;
    const Cause cause =
        lookUp(breaks, reason == explanation.npos ? broken.kind : explanation.substr(reason), {});
    return cause.name.empty()
               ? Cause{"", "Dynamo cannot trace this Python.", "Move it out of the compiled function."}
               : cause;
}

void readBreakReason(std::string_view text, GraphBreak& broken) {
    // Later versions first say what Dynamo was doing. Its name for the cause is the line before the
    // explanation.
    const std::size_t told = std::min(text.find("\n  Explanation:"), text.find("\n  Higher Order Operator:"));
    const std::size_t end = std::min(told != text.npos ? told : text.find('\n'), text.size());
    const std::size_t start = text.substr(0, end).rfind('\n') + 1;
    broken.kind = trim(text.substr(start, end - start));
    broken.detail = text.substr(end);
    broken.skipsRest = contains(text.substr(0, start), "skipping the rest");
}

std::string explanationOf(const GraphBreak& broken) {
    constexpr std::string_view label = "Explanation:";
    const std::string_view text = trim(sectionsOf(broken).front());
    return onOneLine(contains(text, label) ? text.substr(text.find(label) + label.size()) : text);
}

std::vector<std::string> hintsOf(const GraphBreak& broken) {
    constexpr std::array forOthers{"report an issue",     "file an issue",  "open an issue",
                                   "trace_rules.py",      "is fundamental", "dont_skip_tracing",
                                   "earlier graph break", "dynamo bug"};
    std::vector<std::string> hints;
    for (const std::vector<std::string_view> sections = sectionsOf(broken);
         const std::string_view hint : std::span(sections).subspan(1))
        if (const std::string lower = lowerCase(hint);
            std::ranges::none_of(forOthers, [&](const char* sign) { return contains(lower, sign); }))
            hints.push_back(onOneLine(hint));
    return hints;
}

std::string configFor(const Program& program, const GraphBreak& broken) {
    const Cause cause = causeOf(broken);
    if (!cause.name.empty()) {
        // A value that Python then branches on breaks the graph however it is read.
        const std::string_view line = sourceLine(program, broken.location);
        const std::vector<std::string_view> words = namesIn(line);
        const bool branches = contains(line, "any(") || contains(line, "all(") ||
                              std::ranges::any_of(words, [](std::string_view word) {
                                  return word == "if" || word == "elif" || word == "while" || word == "for";
                              });
        return std::string(cause.name == tensorValue.name && branches ? "" : cause.config);
    }
    static const std::regex setting(R"((torch\._dynamo\.config\.\w+) ?= ?(True|False))");
    for (const std::string& hint : hintsOf(broken))
        if (std::smatch found; !contains(hint, "under_checkpoint") && std::regex_search(hint, found, setting))
            return concat(found[1], '=', found[2]);
    return {};
}

/// Dynamo goes on in a new frame, which starts at the line of the plan's own function that broke.
void placeBreaks(Program& program) {
    for (Id id = 1; id <= program.breaks.size(); ++id) {
        GraphBreak& broken = program.breaks[id];
        placeBackendFailure(program, broken);
        const std::vector<LocationId> stack = stackFrom(program, broken.location);
        for (PlanId plan = program.plans.size(); plan > 0 && !stack.empty(); --plan) {
            const Plan& next = program.plans[plan];
            if (next.location == stack.back() && next.frame > program.plans[broken.plan].frame &&
                (plan > broken.plan || broken.resumed == 0))
                broken.resumed = plan;
        }
    }
}

} // namespace fusescope::ir
