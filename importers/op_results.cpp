#include "importers/op_results.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

using ir::TensorType;
using Numbers = std::vector<std::int64_t>;

/// No size is larger, so that the arithmetic here cannot overflow.
constexpr std::int64_t largestSize = INT32_MAX;

Numbers sizesOf(const TensorType& tensor) {
    Numbers sizes;
    for (const std::string& size : tensor.sizes.value_or(TensorType::Sizes()))
        sizes.push_back(ir::fixedSize(size).value_or(0));
    return sizes;
}

TensorType tensorOf(std::string dtype, const Numbers& sizes) {
    TensorType::Sizes texts;
    for (const std::int64_t size : sizes)
        texts.push_back(std::to_string(size));
    return {std::move(dtype), std::move(texts)};
}

/// "[1, 2]" or "1"
Numbers numbersAt(const OpArguments& arguments, std::size_t position) {
    const std::string_view text =
        position < arguments.values.size() ? arguments.values[position] : std::string_view();
    Numbers numbers;
    for (const std::string_view each :
         split(text.starts_with('[') ? text.substr(1, text.size() - 2) : text, ','))
        if (const auto number = wholeNumber(trim(each));
            number && *number >= -largestSize && *number <= largestSize)
            numbers.push_back(*number);
    return numbers;
}

bool isTrueAt(const OpArguments& arguments, std::size_t position) {
    return position < arguments.values.size() && arguments.values[position] == "True";
}

TensorType ofProduct(std::string_view op, const std::vector<TensorType>& tensors) {
    const std::size_t first = ir::leftMatrixOf(op);
    if (tensors.size() < first + 2)
        return {};
    Numbers sizes = sizesOf(tensors[first]);
    const Numbers right = sizesOf(tensors[first + 1]);
    if (sizes.size() < 2 || right.size() != sizes.size())
        return {};
    sizes.back() = right.back();
    // A product of bytes makes wider numbers, and the trace does not say which.
    return tensorOf(tensors[first].elementBytes() == 1 ? "" : tensors[first].dtype, sizes);
}

TensorType ofPointwise(std::string_view op, const std::vector<TensorType>& tensors) {
    Numbers sizes;
    const TensorType* widest = tensors.data();
    const auto rank = [](const TensorType& tensor) {
        const bool isFloating = contains(ir::shortDtype(tensor.dtype), "f");
        return std::tuple(isFloating, !sizesOf(tensor).empty(), tensor.elementBytes());
    };
    for (const TensorType& tensor : tensors) {
        const Numbers own = sizesOf(tensor);
        sizes.insert(sizes.begin(), own.size() - std::min(own.size(), sizes.size()), 1);
        std::transform(own.rbegin(), own.rend(), sizes.rbegin(), sizes.rbegin(),
                       [](std::int64_t a, std::int64_t b) { return a == 1 ? b : a; });
        widest = rank(tensor) > rank(*widest) ? &tensor : widest;
    }
    const bool compares = ir::isAmong(op, "eq ne lt le gt ge") || contains(op, "logical_");
    return tensorOf(compares ? "Bool" : widest->dtype, sizes);
}

TensorType ofConvolution(std::string_view op, const OpArguments& arguments) {
    constexpr std::size_t dilationAt = 5;
    constexpr std::size_t transposedAt = 6;
    const bool isGeneral = ir::isAmong(op, "convolution _convolution");
    const bool lacksBias = ir::isAmong(op, "cudnn_convolution");
    const Numbers stride = numbersAt(arguments, isGeneral || lacksBias ? 3 : 4);
    const Numbers padding = numbersAt(arguments, isGeneral ? 4 : lacksBias ? 2 : 3);
    const Numbers dilation = numbersAt(arguments, dilationAt - (lacksBias ? 1 : 0));
    Numbers sizes = sizesOf(arguments.tensors[0]);
    const Numbers weight = arguments.tensors.size() > 1 ? sizesOf(arguments.tensors[1]) : Numbers();
    if (sizes.size() < 3 || weight.size() != sizes.size() || stride.empty() || padding.empty() ||
        dilation.empty() || (isGeneral && isTrueAt(arguments, transposedAt)))
        return {};
    sizes[1] = weight[0];
    for (std::size_t axis = 2; axis < sizes.size(); ++axis) {
        const auto along = [&](const Numbers& all) { return all[std::min(axis - 2, all.size() - 1)]; };
        if (along(stride) < 1 || std::max(sizes[axis], weight[axis]) > largestSize)
            return {};
        const std::int64_t room = sizes[axis] + 2 * along(padding) - along(dilation) * (weight[axis] - 1) - 1;
        sizes[axis] = std::max<std::int64_t>(room / along(stride) + 1, 0);
    }
    return tensorOf(arguments.tensors[0].dtype, sizes);
}

TensorType ofReduction(const OpArguments& arguments) {
    const Numbers sizes = sizesOf(arguments.tensors[0]);
    const Numbers axes = numbersAt(arguments, 1);
    Numbers kept;
    for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis)
        if (std::ranges::count(axes, axis) + std::ranges::count(axes, axis - std::ssize(sizes)) == 0)
            kept.push_back(sizes[axis]);
        else if (isTrueAt(arguments, 2))
            kept.push_back(1);
    const bool namesAxes = !axes.empty() && arguments.values[1].starts_with('[');
    return namesAxes ? tensorOf(arguments.tensors[0].dtype, kept) : TensorType();
}

TensorType ofConcatenation(const OpArguments& arguments) {
    Numbers sizes = sizesOf(arguments.tensors[0]);
    const Numbers axes = numbersAt(arguments, 1);
    const std::int64_t axis = axes.empty() ? -1 : axes[0] + (axes[0] < 0 ? std::ssize(sizes) : 0);
    if (axis < 0 || axis >= std::ssize(sizes))
        return {};
    sizes[axis] = 0;
    for (const TensorType& part : arguments.tensors)
        if (const Numbers own = sizesOf(part); own.size() == sizes.size())
            sizes[axis] += std::min(own[axis], largestSize);
    return tensorOf("", sizes);
}

/// Every attention op takes the probability of dropout, and next whether it masks the future.
bool isCausal(const OpArguments& arguments) {
    const auto end = arguments.values.end();
    const auto dropout =
        std::ranges::find_if(arguments.values, [](const std::string& each) { return contains(each, "."); });
    const auto next = std::find_if(dropout == end ? end : dropout + 1, end,
                                   [](const std::string& each) { return !each.empty(); });
    return next != end && (*next == "True" || *next == "1" || *next == "2");
}

/// Inductor joins the names of a kernel's ops with the underscore that they have inside them too. This gives
/// "_to_copy, add" for "triton_poi_fused__to_copy_add_3".
std::string opsInKernelName(std::string_view kernel) {
    constexpr std::string_view mark = "_fused_";
    constexpr std::string_view leading =
        "native linalg vector to masked unsafe scalar constant logical bitwise fused prepare nll "
        "layer batch group rms scaled dot new as convert element leaky avg adaptive upsample safe dense";
    constexpr std::string_view following =
        "backward forward data norm loss tensor like pad nd put pool2d pool3d legit "
        "no training functional online product attention type with indices offsets strided";
    const std::size_t start = kernel.find(mark);
    if (!kernel.starts_with("triton_") || start == kernel.npos)
        return {};
    std::vector<std::string_view> words = split(kernel.substr(start + mark.size()), '_');
    words.resize(words.size() - (wholeNumber(words.back()) ? 1 : 0));
    std::string ops;
    for (std::size_t at = 0; at < words.size(); ++at) {
        const bool goesOn = at > 0 && (words[at - 1].empty() || ir::isAmong(words[at - 1], leading) ||
                                       ir::isAmong(words[at], following) ||
                                       (words[at - 1] == "log" && words[at] == "softmax"));
        ops.append(goesOn ? "_" : at > 0 ? ", " : "").append(words[at]);
    }
    return ops;
}

} // namespace

TensorType resultOf(std::string_view op, const OpArguments& arguments) {
    const std::vector<TensorType>& tensors = arguments.tensors;
    if (tensors.empty() || !ir::isAten(op) ||
        !std::ranges::all_of(tensors, [](const TensorType& each) { return each.sizes.has_value(); }))
        return {};
    const auto like = [&](std::size_t at) {
        return at < tensors.size() ? TensorType{tensors[at].dtype, tensors[at].sizes} : TensorType();
    };
    if (ir::isProduct(op))
        return ofProduct(op, tensors);
    if (ir::isPointwise(op))
        return ir::mutatesFirstInput(op) ? like(0) : ofPointwise(op, tensors);
    if (ir::isAmong(op, "convolution _convolution cudnn_convolution miopen_convolution"))
        return ofConvolution(op, arguments);
    if (ir::isAmong(op, "convolution_backward"))
        return like(1);
    if (ir::isAmong(op, "sum mean amax amin"))
        return ofReduction(arguments);
    if (ir::isAmong(op, "cat"))
        return ofConcatenation(arguments);
    if (const Numbers table = sizesOf(tensors[0]); ir::isAmong(op, "index_select") && table.size() == 2 &&
                                                   tensors.size() == 2 &&
                                                   numbersAt(arguments, 1) == Numbers{0})
        return tensorOf(tensors[0].dtype, {tensors[1].elements().value_or(0), table[1]});
    const bool keepsShape = contains(op, "softmax") || contains(op, "attention") ||
                            contains(op, "layer_norm") || contains(op, "batch_norm") ||
                            contains(op, "group_norm") || contains(op, "rms_norm");
    return keepsShape ? like(0) : TensorType();
}

std::vector<ir::Attribute> attributesOf(std::string_view op, const OpArguments& arguments) {
    constexpr std::size_t transposedAt = 7;
    std::vector<std::string> types;
    std::ranges::transform(arguments.tensors, std::back_inserter(types), ir::printTensorType);
    std::vector<ir::Attribute> attributes;
    if (!types.empty())
        attributes.push_back({std::string(ir::inputTypes), concat('(', join(types, ", "), ')')});
    if (const std::string ops = opsInKernelName(op); !ops.empty())
        attributes.push_back({"ops", ops});
    if (ir::isAten(op) && contains(op, "attention") && isCausal(arguments))
        attributes.push_back({"is_causal", "True"});
    if (ir::isAten(op, "convolution_backward") && isTrueAt(arguments, transposedAt))
        attributes.push_back({"transposed", "True"});
    if (ir::isAten(op, "convolution_backward") && !types.empty() && arguments.values.back().starts_with('['))
        attributes.push_back({"output_mask", arguments.values.back()});
    return attributes;
}

} // namespace fusescope::importers
