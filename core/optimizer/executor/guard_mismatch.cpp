#include "core/optimizer/executor/guard_mismatch.h"

#include "core/support/text.h"

#include <map>

namespace fusescope::optimizer {
namespace {

using Sizes = ir::TensorType::Sizes;
using Symbols = std::map<std::string, std::string>;

struct PropertyChange {
    std::string property;
    std::string expected;
    std::string actual;
};

std::string sizesText(const std::optional<Sizes>& sizes, const Symbols& bound = {}) {
    if (!sizes)
        return "unknown";
    Sizes parts;
    for (const std::string& size : *sizes)
        parts.push_back(bound.contains(size) ? concat(size, '=', bound.at(size)) : size);
    return concat('[', join(parts, ", "), ']');
}

/// A symbol takes its size from its first use, and must have it everywhere else.
bool sizesFit(const Sizes& expected, const Sizes& actual, Symbols& bound) {
    if (expected.size() != actual.size())
        return false;
    for (std::size_t dim = 0; dim < expected.size(); ++dim) {
        const std::string& size = expected[dim];
        if (size != "*" &&
            actual[dim] != (ir::fixedSize(size) ? size : bound.try_emplace(size, actual[dim]).first->second))
            return false;
    }
    return true;
}

bool isDense(const Sizes& sizes, const Sizes& strides, bool channelsLast) {
    std::vector<std::size_t> innermostFirst;
    for (std::size_t dim = sizes.size(); dim-- > 0;)
        innermostFirst.push_back(dim);
    if (channelsLast && sizes.size() == 4)
        innermostFirst = {1, 3, 2, 0};
    std::int64_t next = 1;
    for (const std::size_t dim : innermostFirst) {
        if (sizes[dim] != "1" && ir::fixedSize(strides[dim]) != next)
            return false;
        next *= ir::fixedSize(sizes[dim]).value_or(1);
    }
    return true;
}

std::optional<PropertyChange> compare(const ir::TensorType& expected, const ir::TensorType& actual,
                                      std::string_view layout, Symbols& bound) {
    const auto dtypeText = [](const std::string& dtype) {
        return dtype.empty() ? "undefined" : ir::shortDtype(dtype);
    };
    if (!expected.device.empty() && !actual.device.empty() && expected.device != actual.device)
        return PropertyChange{"device", expected.device, actual.device};
    if (!expected.dtype.empty() && expected.dtype != actual.dtype)
        return PropertyChange{"dtype", dtypeText(expected.dtype), dtypeText(actual.dtype)};
    if (expected.sizes && actual.sizes) {
        const bool wasBound = !bound.empty();
        const Symbols earlier = bound;
        if (!sizesFit(*expected.sizes, *actual.sizes, bound))
            return PropertyChange{"shape", sizesText(expected.sizes, wasBound ? earlier : Symbols()),
                                  sizesText(actual.sizes)};
    }
    if (layout.empty() && expected.strides && expected.strides != actual.strides)
        return PropertyChange{"strides", sizesText(expected.strides), sizesText(actual.strides)};
    if (layout.starts_with("TENSOR_CONT") && actual.sizes && actual.strides) {
        const bool channelsLast = layout.ends_with("CHANNELS_LAST");
        if (!isDense(*actual.sizes, *actual.strides, channelsLast))
            return PropertyChange{"strides", channelsLast ? "channels-last" : "contiguous",
                                  sizesText(actual.strides)};
    }
    if (expected.requiresGrad && actual.requiresGrad && expected.requiresGrad != actual.requiresGrad)
        return PropertyChange{"requires_grad", *expected.requiresGrad ? "True" : "False",
                              *actual.requiresGrad ? "True" : "False"};
    return std::nullopt;
}

} // namespace

void explainFailure(std::span<const std::string> expected, std::span<const std::string> actual,
                    std::span<const std::string> layouts, run::GuardOutcome& outcome) {
    const auto parsed = [](const std::string& type) {
        return ir::parseTensorType(type).value_or(ir::TensorType());
    };
    const auto blame = [&](std::size_t input, PropertyChange difference) {
        outcome.input = static_cast<int>(input);
        outcome.property = std::move(difference.property);
        outcome.expected = std::move(difference.expected);
        outcome.actual = std::move(difference.actual);
        outcome.actualType = actual[input];
    };
    Symbols bound;
    for (std::size_t input = 0; input < expected.size(); ++input) {
        const std::string_view layout = layouts.empty() ? std::string_view() : layouts[input];
        if (auto difference = compare(parsed(expected[input]), parsed(actual[input]), layout, bound))
            return blame(input, std::move(*difference));
    }
    // All that is left is a dynamic guard's test of strides that are not dense.
    for (std::size_t input = 0; input < layouts.size(); ++input)
        if (!layouts[input].starts_with("TENSOR_CONT"))
            return blame(input, {"strides", layouts[input], sizesText(parsed(actual[input]).strides)});
}

} // namespace fusescope::optimizer
