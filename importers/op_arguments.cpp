#include "importers/op_arguments.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

#include <map>

namespace fusescope::importers {
namespace {

using Json = nlohmann::json;

/// JSON cannot hold this unescaped.
constexpr char separator = '\x01';

/// Other ops' numbers, such as a slice's ends or a learning rate, would make every call distinct.
bool needsValues(std::string_view op) {
    return contains(op, "conv") || contains(op, "attention") ||
           ir::isAmong(op, "cat sum mean amax amin index_select");
}

/// The profiler names dtypes as C++ does. Empty for any other kind of argument.
std::string dtypeOf(std::string_view type) {
    static const std::map<std::string_view, const char*> builtIn{{"float", "Float"},
                                                                 {"double", "Double"},
                                                                 {"long int", "Long"},
                                                                 {"long", "Long"},
                                                                 {"int", "Int"},
                                                                 {"short int", "Short"},
                                                                 {"signed char", "Char"},
                                                                 {"unsigned char", "Byte"},
                                                                 {"bool", "Bool"},
                                                                 {"long long", "Long"},
                                                                 {"c10::complex<float>", "ComplexFloat"}};
    const auto found = builtIn.find(type);
    return found != builtIn.end()      ? found->second
           : type.starts_with("c10::") ? std::string(type.substr(type.rfind(':') + 1))
                                       : "";
}

const Json& entryOf(const Json& list, std::size_t position) {
    static const Json none;
    return list.is_array() && position < list.size() ? list[position] : none;
}

std::optional<ir::TensorType::Sizes> sizesIn(const Json& list) {
    constexpr std::size_t mostDimensions = 64;
    if (!list.is_array() || list.size() > mostDimensions)
        return std::nullopt;
    ir::TensorType::Sizes sizes;
    for (const Json& size : list) {
        if (!size.is_number_unsigned())
            return std::nullopt;
        sizes.push_back(size.dump());
    }
    return sizes;
}

} // namespace

bool ArgumentTable::isFull() const {
    return bytes_ > std::size_t{24} << 20;
}

Id ArgumentTable::add(const TraceEvent& op) {
    if (op.inputSizes.empty() && op.callStack.empty())
        return 0;
    hasShapes_ = hasShapes_ || !op.inputSizes.empty();
    hasCallStacks_ = hasCallStacks_ || !op.callStack.empty();
    latest_.assign(op.inputSizes) += separator;
    latest_.append(op.inputTypes) += separator;
    latest_.append(op.name.ends_with("mm") ? op.inputStrides : "") += separator;
    latest_.append(needsValues(op.name) ? op.inputValues : "") += separator;
    latest_.append(op.callStack);
    if (const auto known = ids_.find(latest_); known != ids_.end())
        return known->second;
    if (isFull())
        return 0;
    bytes_ += latest_.size() + 2 * sizeof(std::string);
    const Id id = texts_.add(latest_);
    return ids_[texts_[id]] = id;
}

OpArguments ArgumentTable::operator[](Id id) const {
    constexpr std::size_t mostTensors = 32;
    if (id == 0)
        return {};
    const std::vector<std::string_view> parts = split(texts_[id], separator);
    const auto parsed = [&](std::size_t part) { return Json::parse(parts[part], nullptr, false); };
    const auto textOf = [](const Json& value) { return value.is_string() ? value.get<std::string>() : ""; };
    const Json sizes = parsed(0);
    const Json types = parsed(1);
    const Json strides = parsed(2);
    const Json values = parsed(3);
    OpArguments found{.callStack = std::string(parts.back())};
    for (std::size_t at = 0; sizes.is_array() && at < sizes.size(); ++at) {
        found.values.push_back(textOf(entryOf(values, at)));
        const std::string dtype = dtypeOf(textOf(entryOf(types, at)));
        // A Python number reaches an op as a tensor of no size.
        const bool isNumber = sizes[at].empty() && (dtype.empty() || dtype == "Double" || dtype == "Long");
        if (entryOf(sizes[at], 0).is_array())
            for (const Json& member : sizes[at])
                found.tensors.push_back({.sizes = sizesIn(member)});
        else if (!isNumber)
            found.tensors.push_back({dtype, sizesIn(sizes[at]), sizesIn(entryOf(strides, at))});
    }
    if (found.tensors.size() > mostTensors)
        found.tensors.clear();
    return found;
}

} // namespace fusescope::importers
