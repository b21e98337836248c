#include "core/ir/tensor_type.h"

#include "core/ir/graph.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>

namespace fusescope::ir {
namespace {

struct Dtype {
    std::string_view name;
    std::string_view shortName;
    int bytes;
};

const Dtype* findDtype(std::string_view name) {
    static constexpr std::array<Dtype, 23> dtypes = {{
        {"Float", "f32", 4},
        {"Half", "f16", 2},
        {"BFloat16", "bf16", 2},
        {"Double", "f64", 8},
        {"Char", "i8", 1},
        {"Byte", "u8", 1},
        {"Short", "i16", 2},
        {"Int", "i32", 4},
        {"Long", "i64", 8},
        {"Bool", "bool", 1},
        {"UInt16", "u16", 2},
        {"UInt32", "u32", 4},
        {"UInt64", "u64", 8},
        {"QInt8", "qi8", 1},
        {"QUInt8", "qu8", 1},
        {"QInt32", "qi32", 4},
        {"ComplexHalf", "c32", 4},
        {"ComplexFloat", "c64", 8},
        {"ComplexDouble", "c128", 16},
        {"Float8_e4m3fn", "f8e4m3", 1},
        {"Float8_e5m2", "f8e5m2", 1},
        {"Float8_e4m3fnuz", "f8e4m3uz", 1},
        {"Float8_e5m2fnuz", "f8e5m2uz", 1},
    }};
    const auto* found =
        std::find_if(dtypes.begin(), dtypes.end(), [name](const Dtype& each) { return each.name == name; });
    return found == dtypes.end() ? nullptr : found;
}

std::string parseSize(std::string_view text) {
    text = trim(text.substr(0, text.find(':')));
    return text.starts_with("SS(-") ? concat('s', text.substr(4, text.size() - 5)) : std::string(text);
}

/// Splits at the commas that are in no brackets.
std::vector<std::string_view> fieldsOf(std::string_view text) {
    std::vector<std::string_view> fields;
    int depth = 0;
    for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
        const char letter = at < text.size() ? text[at] : ',';
        depth += letter == '[' || letter == '(' ? 1 : letter == ']' || letter == ')' ? -1 : 0;
        if (letter != ',' || depth > 0)
            continue;
        if (const std::string_view field = trim(text.substr(start, at - start)); !field.empty())
            fields.push_back(field);
        start = at + 1;
    }
    return fields;
}

void parseField(std::string_view field, TensorType& type) {
    const std::size_t equals = field.find('=');
    const std::string_view name = field.substr(0, equals);
    const std::string_view value = equals == std::string_view::npos ? "" : field.substr(equals + 1);
    if (equals == std::string_view::npos) {
        if (type.sizes)
            type.sizes->push_back(parseSize(field));
        // PyTorch 1.6 and 1.7 put each stride after its size: "2:4".
        if (const std::size_t colon = field.find(':'); colon != std::string_view::npos)
            (type.strides ? *type.strides : type.strides.emplace())
                .push_back(parseSize(field.substr(colon + 1)));
    } else if (name == "requires_grad") {
        type.requiresGrad = value == "1";
    } else if (name == "device") {
        type.device = value;
    } else if (name == "strides" && value.size() >= 2) {
        type.strides.emplace();
        for (const std::string_view stride : fieldsOf(value.substr(1, value.size() - 2)))
            type.strides->push_back(parseSize(stride));
    }
}

/// Orders the types of one value by how much they say. A shape that profiling saw beats a declared one,
/// which a bailout's graph inherits from the very plan that failed.
enum Detail { NameOnly = 1, DtypeOnly, SomeSizes, AllSizes, Observed };

Detail detailOf(std::string_view text) {
    const std::optional<TensorType> type = parseTensorType(text);
    if (!type || type->dtype.empty())
        return NameOnly;
    return !type->sizes ? DtypeOnly : type->elements() ? AllSizes : SomeSizes;
}

std::string shortSingleType(std::string_view text) {
    const std::optional<TensorType> type = parseTensorType(text);
    if (!type)
        return std::string(text.starts_with("__torch__.") ? text.substr(text.rfind('.') + 1) : text);
    const std::string name = type->dtype.empty() ? "Tensor" : shortDtype(type->dtype);
    return type->sizes ? concat(name, '[', join(*type->sizes, ","), ']') : name;
}

} // namespace

std::optional<std::int64_t> fixedSize(std::string_view size) {
    std::int64_t number = -1;
    const bool isWhole = std::from_chars(size.begin(), size.end(), number).ptr == size.end();
    return isWhole && number >= 0 ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> TensorType::elements() const {
    if (!sizes)
        return std::nullopt;
    std::int64_t product = 1;
    for (const std::string& text : *sizes)
        if (const auto size = fixedSize(text); !size || __builtin_mul_overflow(product, *size, &product))
            return std::nullopt;
    return product;
}

int TensorType::elementBytes() const {
    const Dtype* known = findDtype(dtype);
    return known ? known->bytes : 0;
}

std::optional<TensorType> parseTensorType(std::string_view text) {
    text = trim(text);
    const std::size_t open = text.find('(');
    const std::string_view name = text.substr(0, open);
    if (name != "Tensor" && !findDtype(name))
        return std::nullopt;
    TensorType type;
    if (name != "Tensor")
        type.dtype = name;
    if (open == std::string_view::npos)
        return type;
    if (!text.ends_with(')'))
        return std::nullopt;

    type.sizes.emplace();
    for (const std::string_view field : fieldsOf(text.substr(open + 1, text.size() - open - 2)))
        parseField(field, type);
    // "Float(requires_grad=0, device=cpu)" is a scalar, but PyTorch prints an unranked "Tensor(...)" alike.
    if (type.dtype.empty() && type.sizes->empty())
        type.sizes.reset();
    return type;
}

std::string printTensorType(const TensorType& type) {
    std::string name = findDtype(type.dtype) != nullptr ? type.dtype : "Tensor";
    if (!type.sizes)
        return name;
    std::vector<std::string> fields = *type.sizes;
    if (type.strides && !fields.empty())
        fields.push_back(concat("strides=[", join(*type.strides, ", "), ']'));
    return concat(name, '(', join(fields, ", "), ')');
}

namespace {

std::vector<TensorType> typesInTuple(std::string_view tuple) {
    std::vector<TensorType> types;
    for (const std::string_view member : fieldsOf(tuple.size() < 2 ? "" : tuple.substr(1, tuple.size() - 2)))
        types.push_back(parseTensorType(member).value_or(TensorType()));
    return types;
}

} // namespace

std::vector<TensorType> recordedInputs(const Node& node) {
    return typesInTuple(attribute(node, inputTypes));
}

std::vector<TensorType> recordedOutputs(const Node& node) {
    return typesInTuple(attribute(node, "output_types"));
}

std::string shortDtype(std::string_view dtype) {
    const Dtype* known = findDtype(dtype);
    return std::string(known ? known->shortName : dtype);
}

std::string shortType(std::string_view text) {
    if (!text.starts_with('(') || !text.ends_with(')'))
        return shortSingleType(text);
    std::vector<std::string> members;
    for (const std::string_view member : fieldsOf(text.substr(1, text.size() - 2)))
        members.push_back(shortSingleType(member));
    return concat('(', join(members, ", "), ')');
}

ValueTypes::ValueTypes(const Program& program)
    : program_(&program), best_(program.values.size() + 1), valueDetails_(best_.size()), typeDetails_(1) {
    for (const std::string& type : program.types)
        typeDetails_.push_back(detailOf(type));
    const auto offer = [&](ValueId value, std::string_view type, int detail) {
        if (program.values.has(value) && detail > valueDetails_[value]) {
            best_[value] = type;
            valueDetails_[value] = detail;
        }
    };
    std::unordered_map<std::string_view, int> profiledDetails;
    for (const Node& node : program.versions) {
        for (const Output& output : node.outputs)
            if (program.types.has(output.type))
                offer(output.value, program.types[output.type], typeDetails_[output.type]);
        const std::string_view seen = node.inputs.empty() ? "" : attribute(node, "profiled_type");
        if (seen.empty() || node.outputs.empty())
            continue;
        int& detail = profiledDetails[seen];
        if (detail == 0)
            detail = detailOf(seen) >= SomeSizes ? Observed : detailOf(seen);
        offer(node.inputs[0], seen, detail);
        offer(node.outputs[0].value, seen, detail);
    }
}

std::string_view ValueTypes::of(ValueId value) const {
    return value > 0 && value < std::ssize(best_) ? best_[value] : "";
}

std::string_view ValueTypes::of(const Output& output) const {
    const int own = output.type > 0 && output.type < std::ssize(typeDetails_) ? typeDetails_[output.type] : 0;
    const bool observed = !of(output.value).empty() && valueDetails_[output.value] == Observed;
    return own == SomeSizes || (own == AllSizes && !observed) ? std::string_view(program_->types[output.type])
                                                              : of(output.value);
}

} // namespace fusescope::ir
