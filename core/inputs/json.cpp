#include "core/inputs/json.h"

#include "core/support/text.h"
#include "core/support/unicode.h"

#include <array>
#include <charconv>
#include <iomanip>

namespace fusescope::inputs {
namespace {

std::string digitsOf(double value) {
    return print(Spec{.kind = Spec::Kind::Float, .real = value});
}

std::string tensorFields(const TensorSpec& tensor) {
    constexpr std::array torchNames{"float16", "bfloat16", "float32", "float64", "int8",
                                    "uint8",   "int16",    "int32",   "int64",   "bool"};
    std::string text = concat(R"("dtype": ")", torchNames.at(static_cast<std::size_t>(tensor.dtype)),
                              R"(", "shape": [)", join(tensor.shape, ", "), ']');
    if (tensor.layout != Layout::Contiguous)
        text += tensor.layout == Layout::Transposed ? R"(, "layout": "transposed")"
                                                    : R"(, "layout": "channels_last")";
    if (tensor.fill == Fill::Range)
        text += concat(R"(, "range": [)", digitsOf(tensor.low), ", ", digitsOf(tensor.high), ']');
    else if (tensor.fill != Fill::Random)
        text += concat(R"(, "fill": )", tensor.fill == Fill::Ones ? 1 : 0);
    return tensor.requiresGrad ? text + R"(, "grad": true)" : text;
}

std::string fileField(const std::string& path) {
    constexpr std::string_view bundled = "bundled/";
    unsigned index = 0;
    if (path.starts_with(bundled))
        std::from_chars(&path[bundled.size()], &path[path.size()], index);
    return path == concat(bundled, index) ? concat(R"("bundled": )", index)
                                          : R"("file": )" + stringLiteral(path);
}

std::string jsonValue(const Spec& spec) {
    std::vector<std::string> items;
    for (const Spec& item : spec.items)
        items.push_back(jsonValue(item));
    std::string list = concat('[', join(items, ", "), ']');
    switch (spec.kind) {
        using enum Spec::Kind;
    case None:
        break;
    case Bool:
        return spec.integer != 0 ? "true" : "false";
    case Int:
        return print(spec);
    case Float: // As text, since JSON has no infinity.
        return concat(R"({"float": ")", digitsOf(spec.real), "\"}");
    case String:
        return stringLiteral(spec.text);
    case Tensor:
    case File:
        return concat('{', spec.kind == File ? fileField(spec.text) : tensorFields(spec.tensor),
                      spec.tensor.onHost ? R"(, "host": true})" : "}");
    case List:
        return list;
    case Tuple:
    case Dict:
        return concat(spec.kind == Tuple ? R"({"tuple": )" : R"({"dict": )", list, '}');
    }
    return "null";
}

} // namespace

std::string stringLiteral(std::string_view text) {
    std::string quoted = "\"";
    for (const unsigned char letter : validUtf8(text))
        quoted += letter < ' '
                      ? concat("\\u", std::hex, std::setfill('0'), std::setw(4), static_cast<int>(letter))
                      : concat(letter == '"' || letter == '\\' ? "\\" : "", letter);
    return quoted + '"';
}

std::string toJson(const std::vector<Argument>& arguments) {
    std::vector<std::string> pairs;
    for (const Argument& argument : arguments)
        pairs.push_back(concat('[', stringLiteral(argument.name), ", ", jsonValue(argument.value), ']'));
    return concat('[', join(pairs, ", "), ']');
}

} // namespace fusescope::inputs
