#include "core/inputs/tensor_syntax.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::inputs {
namespace {

using Kind = Spec::Kind;

/// "Dict[str, List[int]]" as "Dict", with "str" and "List[int]".
struct Type {
    std::string_view text;
    std::string_view name;
    std::vector<std::string_view> arguments;

    explicit Type(std::string_view annotation)
        : text(trim(annotation)), name(text.substr(0, text.find('['))) {
        std::size_t start = name.size() + 1;
        int depth = 0;
        for (std::size_t at = name.size(); at < text.size(); ++at) {
            depth += text[at] == '[' ? 1 : text[at] == ']' ? -1 : 0;
            if (depth == 0 || (depth == 1 && text[at] == ',')) {
                const std::string_view argument = trim(text.substr(start, at - std::min(at, start)));
                if (!argument.empty() && argument != "()")
                    arguments.push_back(argument);
                start = at + 1;
            }
        }
    }

    bool is(std::string_view wanted, std::size_t count) const {
        return name == wanted && arguments.size() == count;
    }
};

std::string exampleOf(const Type& type) {
    std::vector<std::string> parts;
    parts.reserve(type.arguments.size());
    for (const std::string_view argument : type.arguments)
        parts.push_back(exampleOf(Type(argument)));
    if (type.name == "List")
        return concat('[', join(parts, ", "), ']');
    if (type.name == "Tuple")
        return concat('(', join(parts, ", "), parts.size() == 1 ? ",)" : ")");
    if (type.name == "Dict")
        return concat('{', join(parts, ": "), '}');
    if (!parts.empty())
        return parts[0];
    const std::string_view name = type.name;
    return name == "Tensor"     ? "f32[2,4]"
           : name == "float"    ? "1.0"
           : name == "bool"     ? "True"
           : name == "str"      ? "\"text\""
           : name == "NoneType" ? "None"
                                : "1";
}

/// Fits values to the type of one slot.
class Fitter {
public:
    Fitter(const Scanner& scanner, const Slot& slot) : scanner_(scanner), slot_(slot) {}

    Spec fit(Spec spec, const Type& type) const {
        if (spec.kind == Kind::File) // Only the worker knows what it holds.
            return spec;
        if (type.is("Optional", 1))
            return spec.kind == Kind::None ? spec : fit(spec, Type(type.arguments[0]));
        if (type.name == "Union")
            return fitUnion(spec, type);
        if (type.name == "Tensor" && isShape(spec))
            return tensorOfShape(scanner_, spec);
        if (!(fitScalar(spec, type.name) && fitItems(spec, type)))
            refuse(spec, type);
        return spec;
    }

private:
    static bool fitScalar(Spec& spec, std::string_view type) {
        const bool isWhole =
            spec.kind == Kind::Float && spec.real == std::floor(spec.real) && std::abs(spec.real) < 0x1p63;
        if (type == "float" && spec.kind == Kind::Int)
            spec = {.kind = Kind::Float, .real = static_cast<double>(spec.integer), .offset = spec.offset};
        else if (type == "int" && isWhole)
            spec = {
                .kind = Kind::Int, .integer = static_cast<std::int64_t>(spec.real), .offset = spec.offset};
        else if (type == "bool" && spec.kind == Kind::Int && (spec.integer == 0 || spec.integer == 1))
            spec.kind = Kind::Bool;

        constexpr std::pair<std::string_view, Kind> kinds[] = {
            {"Tensor", Kind::Tensor}, {"int", Kind::Int},    {"float", Kind::Float},
            {"bool", Kind::Bool},     {"str", Kind::String}, {"NoneType", Kind::None}};
        return std::ranges::all_of(
            kinds, [&](const auto& known) { return known.first != type || known.second == spec.kind; });
    }

    bool fitItems(Spec& spec, const Type& type) const {
        const bool isSequence = spec.kind == Kind::List || spec.kind == Kind::Tuple;
        if (type.is("Dict", 2)) {
            if (spec.kind != Kind::Dict)
                return false;
        } else if (type.is("List", 1) || type.name == "Tuple") {
            if (!isSequence || (type.name == "Tuple" && spec.items.size() != type.arguments.size()))
                return false;
            spec.kind = type.name == "List" ? Kind::List : Kind::Tuple;
        } else {
            return true;
        }
        for (std::size_t index = 0; index < spec.items.size(); ++index)
            spec.items[index] = fit(spec.items[index], Type(type.arguments[index % type.arguments.size()]));
        return true;
    }

    /// An alternative that takes the value as it is wins over one that converts it.
    Spec fitUnion(const Spec& spec, const Type& type) const {
        std::optional<Spec> converted;
        for (const std::string_view alternative : type.arguments) {
            try {
                Spec fitted = fit(spec, Type(alternative));
                if (print(fitted) == print(spec))
                    return fitted;
                if (!converted)
                    converted = fitted;
            } catch (const SpecError&) {
                continue;
            }
        }
        if (!converted)
            refuse(spec, type);
        return *converted;
    }

    [[noreturn]] void refuse(const Spec& spec, const Type& type) const {
        const bool isWhole = type.text == trim(slot_.type);
        scanner_.failAt(spec.offset,
                        concat(slot_.name, " is ", slot_.type,
                               isWhole ? ". Write" : concat(", so this must be ", type.text, ". Write"),
                               " something like ", exampleOf(type), '.'));
    }

    const Scanner& scanner_;
    const Slot& slot_;
};

std::string signatureOf(const std::vector<Slot>& slots) {
    std::vector<std::string> parts;
    parts.reserve(slots.size());
    for (const Slot& slot : slots)
        parts.push_back(concat(slot.name, ": ", slot.type, slot.hasDefault ? " = ..." : ""));
    return slots.empty() ? "The method takes no arguments."
                         : concat("The method takes (", join(parts, ", "), ").");
}

std::vector<Argument> bindAsGiven(std::string_view text, const std::vector<Argument>& arguments,
                                  const std::vector<Slot>& slots) {
    const Scanner scanner(text);
    std::vector<const Spec*> given(slots.size());
    for (std::size_t position = 0; const Argument& argument : arguments) {
        const bool named = !argument.name.empty();
        const auto index = named ? static_cast<std::size_t>(
                                       std::ranges::find(slots, argument.name, &Slot::name) - slots.begin())
                                 : position++;
        const std::size_t start =
            named ? text.rfind(argument.name, argument.value.offset - 1) : argument.value.offset;
        if (index >= slots.size())
            scanner.failAt(start,
                           concat(named ? "No argument is called " + argument.name : "Too many arguments",
                                  ". ", signatureOf(slots)));
        if (given[index])
            scanner.failAt(start, concat(argument.name, " is given twice: by position, and by name."));
        given[index] = &argument.value;
    }
    std::vector<Argument> bound;
    for (std::size_t index = 0; index < slots.size(); ++index) {
        const Slot& slot = slots[index];
        if (given[index])
            bound.push_back({bound.size() < index ? slot.name : "",
                             Fitter(scanner, slot).fit(*given[index], Type(slot.type))});
        else if (!slot.hasDefault)
            scanner.failAt(text.size(), concat(slot.name, " is missing: add something like ",
                                               exampleOf(Type(slot.type)), ". ", signatureOf(slots)));
    }
    return bound;
}

/// What else the arguments could mean: `1, 3, 224, 224` is one shape, a lone tuple holds all the arguments
/// (as for torch.jit.trace), and a lone string is a spec pasted with its shell's quotes.
std::vector<Argument> otherReading(const std::vector<Argument>& arguments, const std::vector<Slot>& slots) {
    Spec all{.kind = Kind::Tuple};
    for (const Argument& argument : arguments) {
        if (!argument.name.empty())
            return arguments;
        all.items.push_back(argument.value);
    }
    if (all.items.size() > 1 && isShape(all) && !slots.empty() && slots[0].type == "Tensor")
        return {{"", all}};
    if (all.items.size() == 1 && all.items[0].kind == Kind::String)
        return parse(all.items[0].text);
    if (all.items.size() != 1 || (all.items[0].kind != Kind::Tuple && all.items[0].kind != Kind::List))
        return arguments;
    std::vector<Argument> unpacked;
    for (const Spec& item : all.items[0].items)
        unpacked.push_back({"", item});
    return unpacked;
}

} // namespace

std::vector<Argument> bind(std::string_view text, const std::vector<Slot>& slots) {
    const std::vector<Argument> arguments = parse(text);
    try {
        return bindAsGiven(text, arguments, slots);
    } catch (const SpecError& asGiven) {
        try {
            return bindAsGiven(text, otherReading(arguments, slots), slots);
        } catch (const SpecError&) {
            throw SpecError(text, asGiven.offset, asGiven.reason);
        }
    }
}

} // namespace fusescope::inputs
