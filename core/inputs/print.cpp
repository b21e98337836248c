#include "core/inputs/tensor_syntax.h"
#include "core/support/text.h"

#include <array>
#include <charconv>
#include <cmath>

namespace fusescope::inputs {
namespace {

using Kind = Spec::Kind;

/// The shortest digits that read back to the same value; whole numbers in full.
std::string printNumber(double value) {
    if (std::isnan(value))
        return "nan";
    std::array<char, 32> digits{};
    const bool isWhole = std::abs(value) < 1e16 && value == std::floor(value);
    const auto format = isWhole ? std::chars_format::fixed : std::chars_format::general;
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, format).ptr};
}

std::string printFloat(double value) {
    const std::string digits = printNumber(value);
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string printString(std::string_view text) {
    constexpr std::string_view special = "\\\"\n\t\r";
    constexpr std::string_view names = "\\\"ntr";
    constexpr std::string_view hex = "0123456789abcdef";
    std::string quoted = "\"";
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        if (const auto index = special.find(letter); index != std::string_view::npos)
            quoted += {'\\', names[index]};
        else if (code < ' ' || code == 0x7f)
            quoted += {'\\', 'x', hex[code / 16], hex[code % 16]};
        else
            quoted += letter;
    }
    return quoted + '"';
}

std::string printPath(const std::string& path) {
    const bool isPlain =
        shellQuote(path) == path && path.find(',') == std::string::npos && !path.ends_with(hostModifier);
    return '@' + (isPlain ? path : printString(path));
}

std::string printTensor(const TensorSpec& tensor) {
    std::string text = concat(nameOf(tensor.dtype), '[', join(tensor.shape, ","), ']');
    if (tensor.layout != Layout::Contiguous)
        text += tensor.layout == Layout::Transposed ? ":transposed" : ":channels_last";
    if (tensor.fill == Fill::Range)
        text += concat(':', printNumber(tensor.low), "..", printNumber(tensor.high));
    else if (tensor.fill != Fill::Random)
        text += tensor.fill == Fill::Ones ? ":ones" : ":zeros";
    return tensor.requiresGrad ? text + ":grad" : text;
}

std::string printItems(const Spec& spec) {
    std::string text;
    for (std::size_t index = 0; index < spec.items.size(); ++index) {
        if (index > 0)
            text += spec.kind == Kind::Dict && index % 2 == 1 ? ": " : ", ";
        text += print(spec.items[index]);
    }
    return text;
}

} // namespace

std::string print(const Spec& spec) {
    switch (spec.kind) {
    case Kind::None:
        break;
    case Kind::Bool:
        return spec.integer != 0 ? "True" : "False";
    case Kind::Int:
        return std::to_string(spec.integer);
    case Kind::Float:
        return printFloat(spec.real);
    case Kind::String:
        return printString(spec.text);
    case Kind::Tensor:
    case Kind::File:
        return concat(spec.kind == Kind::File ? printPath(spec.text) : printTensor(spec.tensor),
                      spec.tensor.onHost ? hostModifier : "");
    case Kind::List:
        return '[' + printItems(spec) + ']';
    case Kind::Tuple:
        return '(' + printItems(spec) + (spec.items.size() == 1 ? ",)" : ")");
    case Kind::Dict:
        return '{' + printItems(spec) + '}';
    }
    return "None";
}

std::string print(const std::vector<Argument>& arguments) {
    std::vector<std::string> parts;
    parts.reserve(arguments.size());
    for (const Argument& argument : arguments)
        parts.push_back((argument.name.empty() ? "" : argument.name + '=') + print(argument.value));
    return join(parts, ", ");
}

} // namespace fusescope::inputs
