#include "core/analysis/compile/guard_advice.h"

#include "core/ir/source.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"

namespace fusescope::analysis::rules {
namespace {

using ir::Differs;

constexpr auto onePlanEach =
    "Each kind of call needs a plan once, so warm up with each before timing or serving.";

/// The older plan's guard on the tensor has its sizes: "check_tensor(x, ..., size=[1, 1], stride=[3, 1])".
bool isStrideOfSizeOne(const ir::Program& program, const Recompilation& cause) {
    const std::string start = concat("check_tensor(", cause.guard.variable, ',');
    const std::vector<std::string_view> words = split(cause.guard.subject, ' '); // "stride 1 of x"
    const auto dimension = words.size() > 1 ? wholeNumber(words[1]) : std::nullopt;
    if (!dimension || *dimension < 0)
        return false;
    for (const ir::Guard& guard : program.guards)
        if (guard.plan == program.guards[cause.failure.guard].plan && guard.expression.starts_with(start)) {
            const std::string_view text =
                std::string_view(guard.expression).substr(guard.expression.find("size=[") + 6);
            const std::vector<std::string_view> sizes = split(text.substr(0, text.find(']')), ',');
            return *dimension < std::ssize(sizes) && trim(sizes[*dimension]) == "1";
        }
    return false;
}

GuardAdvice onSize(const Evidence& evidence, const Recompilation& cause, std::string_view library) {
    const run::GuardOutcome& failure = cause.failure;
    const auto isSpecial = [](const std::string& size) { return size == "0" || size == "1"; };
    if (isSpecial(failure.actual) || isSpecial(failure.expected) || failure.expected == "at least 2")
        return {concat("Sizes 0 and 1 always get a plan of their own, even with dynamic shapes. ",
                       library.empty() ? "Pad that size to 2, or warm up with it."
                                       : "Warm up with it before timing or serving.")};
    if (cause.guard.differs == Differs::EqualSizes)
        return {"Dynamo took two sizes for one because they were equal in the first call. Set "
                "torch.fx.experimental._config.use_duck_shape = False.",
                {"--set", "torch.fx.experimental._config.use_duck_shape=False"}};
    if (cause.guard.differs == Differs::SizeRange)
        return {"The code or a kernel takes another path at that size. Pad sizes to one side of it, or warm "
                "up with both."};
    const std::string fixing = library == "transformers" && contains(lowerCase(cause.guard.subject), "cache")
                                   ? "generate with cache_implementation=\"static\" and one max_length"
                                   : "pad the inputs to one size, or to a few";
    const bool staysExact =
        std::ranges::any_of(evidence.breaks.otherRecompilations, [&](const Recompilation& other) {
            return other.guard.subject == cause.guard.subject &&
                   evidence.program.guards[other.failure.guard].cause == ir::GuardCause::Specialized;
        });
    if (staysExact || evidence.run.setup.dynamic == "true")
        return {concat("That size does not stay symbolic, so ", fixing, '.')};
    if (std::ranges::any_of(evidence.breaks.sites, &BreakSite::needsSymbolicSizes))
        return {concat("Symbolic sizes break this model's graph, so ", fixing,
                       ", and compile with dynamic=False.")};
    return {concat("Compile with symbolic sizes from the start: dynamic=True",
                   library.empty() ? ", or torch._dynamo.mark_dynamic for that one size" : "", ". Or ",
                   fixing, '.'),
            {"--dynamic", "true"}};
}

GuardAdvice onNumber(const Recompilation& cause, const std::string& expression, bool isLibrarys) {
    const bool isWhole = cause.failure.expected.find_first_not_of("-0123456789") == std::string::npos;
    if (contains(expression, "___stack"))
        return {"The value comes from a graph break. Remove that, and this goes too."};
    if (isWhole && (expression.starts_with("self.") || contains(expression, "._modules[")))
        return {concat("Dynamo takes a module's ints for constants. Set "
                       "torch._dynamo.config.allow_unspec_int_on_nn_module = True",
                       isLibrarys ? "." : ", or keep this one as a buffer of shape [1] and add to that.",
                       cause.failure.call == 0 ? " If each layer has its own, and picks from a list with it, "
                                                 "raise recompile_limit instead."
                                               : ""),
                {"--set", "torch._dynamo.config.allow_unspec_int_on_nn_module=True"}};
    if (isWhole)
        return {concat("Let the number be symbolic from the start, with dynamic=True",
                       isLibrarys ? "." : ", or pass it as a tensor."),
                {"--dynamic", "true"}};
    return {"Pass the number as a tensor. An optimizer takes one too, as lr=torch.tensor(lr)."};
}

std::string onOtherChange(const ir::Program& program, const Recompilation& cause, bool isLibrarys) {
    const auto unlessLibrarys = [&](const char* edit) { return isLibrarys ? onePlanEach : edit; };
    switch (cause.guard.differs) {
    case Differs::Rank:
        return unlessLibrarys("Pass a tensor with the same number of dimensions in every call.");
    case Differs::Stride:
        return unlessLibrarys(
            isStrideOfSizeOne(program, cause)
                ? "That dimension has size 1, so any stride counts as contiguous and .contiguous() changes "
                  "nothing. "
                  "Pass .clone(memory_format=torch.contiguous_format)."
                : "Pass the same memory layout in every call, with .contiguous(), or with "
                  ".clone(memory_format=torch.contiguous_format) if it may have a dimension of size 1.");
    case Differs::View:
        return unlessLibrarys("Pass a .clone() in every call. A slice that is already contiguous stays a "
                              "view under .contiguous().");
    case Differs::Dtype:
    case Differs::Device:
    case Differs::RequiresGrad:
        return isLibrarys ? onePlanEach
                          : concat("Pass a tensor with the same ", cause.failure.property,
                                   " in every call, or warm up with each.");
    case Differs::Subclass:
        return unlessLibrarys(
            "Each subclass of Tensor gets its own plan, and so does a Parameter. Pass the same kind "
            "in every call, for instance with .as_subclass(torch.Tensor).");
    case Differs::Aliasing:
        return unlessLibrarys("Pass separate tensors in every call, or the same one in every call.");
    case Differs::Mode:
        return "Call it under the same grad mode, autocast and other settings each time, or warm up under "
               "each.";
    case Differs::Training:
        return "Training and evaluation need a plan each. Warm up in both modes before timing.";
    case Differs::Value:
        return unlessLibrarys(
            "Each value gets its own plan. Work out what depends on it before the call, and pass "
            "that as a tensor.");
    case Differs::Presence:
        return concat("A call with None takes another path than one with a value. ",
                      cause.guard.subject.starts_with("self.") && cause.guard.expected == "None"
                          ? "If the first call sets that attribute, set it beforehand."
                          : onePlanEach);
    case Differs::Length:
        return cause.guard.subject == "len(kwargs)" || cause.guard.subject == "len(args)"
                   ? concat("The calls pass different arguments. ", onePlanEach)
                   : unlessLibrarys(
                         "Each length of a list, tuple or dict gets its own plan. Stack its tensors into "
                         "one, whose size can be symbolic, or keep the length fixed.");
    case Differs::Keys:
        return unlessLibrarys("Pass a dict with the same keys, in the same order, in every call.");
    case Differs::Attribute:
        return unlessLibrarys(
            "An attribute that the code adds is better set before the first call, in __init__.");
    case Differs::Type:
        return unlessLibrarys(
            "Each type gets its own plan. Pass the same type in every call, or warm up with each.");
    case Differs::Function:
        return unlessLibrarys(
            "Each function that is passed in gets its own plan. Warm up with each, or compile "
            "those functions in place of the one that calls them.");
    case Differs::Object:
        return unlessLibrarys(
            "Make that object once and pass the same one each time, or move its use out of the "
            "compiled function.");
    case Differs::Backend:
        return "Call torch.compile once, with one backend and one set of options, and keep what it returns.";
    default:
        return unlessLibrarys(
            "Keep what that guard reads the same in every call, or warm up with each case.");
    }
}

} // namespace

GuardAdvice adviceOn(const Evidence& evidence, const Recompilation& cause) {
    const ir::Program& program = evidence.program;
    const ir::Guard& guard = program.guards[cause.failure.guard];
    const ir::Plan& plan = program.plans[cause.plan];
    // What is passed to a function is up to its caller, and what an object holds is up to the code that reads
    // it.
    const bool isArgument =
        !contains(cause.guard.variable.empty() ? cause.guard.subject : cause.guard.variable, ".") ||
        cause.guard.differs == Differs::RequiresGrad;
    const ir::LocationId caller = ir::userFrameAt(program, plan.calledFrom);
    const ir::LocationId reader =
        guard.location != 0 ? ir::userFrameAt(program, guard.location) : plan.location;
    const std::string_view owner = ir::packageAt(program, isArgument && caller != 0 ? caller : reader);
    const bool isLibrarys = !owner.empty() && owner != "torch" && owner != "Python";
    switch (guard.cause) {
    case ir::GuardCause::Instance:
        return {concat(
            isLibrarys ? "Compile the whole model in place of its layers"
                       : "Have the caller pass in what that selects, so that all of them share a plan, or "
                         "compile the whole model",
            ". Or let each have its own plan, by raising torch._dynamo.config.recompile_limit above their "
            "number.")};
    case ir::GuardCause::NewClass:
        return {"Define the class once, outside the function that makes its objects. New objects of one "
                "class share a plan."};
    case ir::GuardCause::Specialized:
        return {concat(
            "That line needs the exact value, so dynamic=True would not help. Pad it to a few fixed ones",
            ir::packageAt(program, reader).empty()
                ? ", or rewrite the line without int(), range() or a list of that length."
                : ".")};
    case ir::GuardCause::Closure:
        if (cause.guard.differs == Differs::Value || cause.guard.differs == Differs::Number)
            return {isLibrarys
                        ? onePlanEach
                        : "The function takes that value from the one around it, and each value gets its own "
                          "plan. Pass it in as a tensor."};
        break;
    case ir::GuardCause::Unknown:
        break;
    }
    if (cause.guard.differs <= Differs::EqualSizes)
        return onSize(evidence, cause, isLibrarys ? owner : "");
    if (cause.guard.differs == Differs::Number)
        return onNumber(cause, guard.expression, isLibrarys);
    return {onOtherChange(program, cause, isLibrarys)};
}

} // namespace fusescope::analysis::rules
