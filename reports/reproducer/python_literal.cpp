#include "reports/reproducer/python_literal.h"

#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace fusescope::reports {
namespace {

using inputs::Spec;
using Kind = Spec::Kind;
using FileExpression = std::function<std::string(const std::string&)>;

std::string pythonFloat(double value) {
    const std::string digits = inputs::print(Spec{.kind = Kind::Float, .real = value});
    return std::isfinite(value) ? digits : concat("float(\"", digits, "\")");
}

std::string pythonTensor(const inputs::TensorSpec& tensor) {
    constexpr std::array dtypes{"float16", "bfloat16", "float32", "float64", "int8",
                                "uint8",   "int16",    "int32",   "int64",   "bool"};
    std::string text = concat("make.tensor(\"", dtypes.at(static_cast<std::size_t>(tensor.dtype)), "\", [",
                              join(tensor.shape, ", "), ']');
    if (tensor.layout != inputs::Layout::Contiguous)
        text += tensor.layout == inputs::Layout::Transposed ? ", \"transposed\"" : ", \"channels_last\"";
    if (tensor.fill == inputs::Fill::Range)
        text += concat(", fill=(", pythonFloat(tensor.low), ", ", pythonFloat(tensor.high), ')');
    else if (tensor.fill != inputs::Fill::Random)
        text += tensor.fill == inputs::Fill::Ones ? ", fill=1" : ", fill=0";
    return concat(text, tensor.requiresGrad ? ", grad=True" : "", tensor.onHost ? ", host=True)" : ")");
}

std::string pythonFile(const std::string& path, const FileExpression& file) {
    constexpr std::string_view bundled = "bundled/";
    int index = 0;
    if (path.starts_with(bundled) &&
        std::from_chars(&path[bundled.size()], &path[path.size()], index).ptr == &path[path.size()])
        return concat("make.bundled(", index, ')');
    return file(path);
}

std::string pythonValue(const Spec& spec, const FileExpression& file) {
    std::string items;
    for (std::size_t index = 0; index < spec.items.size(); ++index) {
        if (index > 0)
            items += spec.kind == Kind::Dict && index % 2 == 1 ? ": " : ", ";
        items += pythonValue(spec.items[index], file);
    }
    switch (spec.kind) {
    case Kind::Float:
        return pythonFloat(spec.real);
    case Kind::String:
        return pythonString(spec.text);
    case Kind::Tensor:
        return pythonTensor(spec.tensor);
    case Kind::File:
        return concat(spec.tensor.onHost ? "make.on_host(" : "", pythonFile(spec.text, file),
                      spec.tensor.onHost ? ")" : "");
    case Kind::List:
        return concat('[', items, ']');
    case Kind::Tuple:
        return concat('(', items, spec.items.size() == 1 ? ",)" : ")");
    case Kind::Dict:
        return concat('{', items, '}');
    default:
        return inputs::print(spec);
    }
}

} // namespace

std::string pythonString(std::string_view text) {
    constexpr std::string_view hex = "0123456789abcdef";
    const bool hasLines = text.ends_with('\n');
    std::string body;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto code = static_cast<unsigned char>(text[at]);
        if (code == '\\' || (code == '"' && (!hasLines || text[at + 1] == '"')))
            body += {'\\', text[at]};
        else if ((code < ' ' && !(hasLines && code == '\n')) || code >= 0x7f)
            body += {'\\', 'x', hex[code / 16], hex[code % 16]};
        else
            body += text[at];
    }
    const std::string quoted = hasLines ? concat("\"\"\"\\\n", body, R"(""")") : concat('"', body, '"');
    const bool isAscii = std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
    return isAscii ? quoted : concat('b', quoted, R"(.decode(errors="replace"))");
}

std::string pythonArguments(const std::vector<inputs::Argument>& arguments, const FileExpression& file) {
    std::vector<std::string> positional;
    std::vector<std::string> named;
    for (const inputs::Argument& argument : arguments) {
        if (argument.name.empty())
            positional.push_back(pythonValue(argument.value, file));
        else
            named.push_back(concat(pythonString(argument.name), ": ", pythonValue(argument.value, file)));
    }
    return concat("([", join(positional, ", "), "], {", join(named, ", "), "})");
}

std::string pythonArguments(const std::string& spec) {
    return pythonArguments(inputs::parse(spec), [](const std::string& path) {
        return concat("make.saved(", pythonString(path), ')');
    });
}

} // namespace fusescope::reports
