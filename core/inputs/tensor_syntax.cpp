#include "core/inputs/tensor_syntax.h"

#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fusescope::inputs {
namespace {

constexpr std::size_t maxRank = 64;
/// Leaves room to count a tensor's bytes in 64 bits.
constexpr double maxElements = 0x1p59;
/// Beyond it a double, which holds a range's ends, skips integers.
constexpr double maxExact = 0x1p53;

struct DtypeFacts {
    std::array<const char*, 5> names;
    bool isInteger;
    double low; ///< The widest half-open range.
    double high;
};

constexpr std::array dtypes{
    DtypeFacts{{"f16", "float16", "half", "fp16"}, false, -65504, 65504},
    DtypeFacts{{"bf16", "bfloat16"}, false, -3.38e38, 3.38e38},
    DtypeFacts{{"f32", "float32", "float", "fp32", "tensor"}, false, -3.4e38, 3.4e38},
    DtypeFacts{{"f64", "float64", "double", "fp64"}, false, -8.9e307, 8.9e307},
    DtypeFacts{{"i8", "int8", "char"}, true, -128, 128},
    DtypeFacts{{"u8", "uint8", "byte"}, true, 0, 256},
    DtypeFacts{{"i16", "int16", "short"}, true, -32768, 32768},
    DtypeFacts{{"i32", "int32", "int"}, true, -0x1p31, 0x1p31},
    DtypeFacts{{"i64", "int64", "long"}, true, -maxExact, maxExact},
    DtypeFacts{{"bool"}, true, 0, 2},
};

const DtypeFacts& factsOf(Dtype dtype) {
    return dtypes.at(static_cast<std::size_t>(dtype));
}

void addSize(const Scanner& scanner, std::vector<std::int64_t>& shape, const Spec& size) {
    if (size.kind != Spec::Kind::Int)
        scanner.failAt(size.offset, "A size is a whole number.");
    if (size.integer < 0)
        scanner.failAt(size.offset, "A size cannot be negative. Give the size to run with, such as 1.");
    shape.push_back(size.integer);
    if (shape.size() > maxRank)
        scanner.failAt(size.offset, concat("A tensor has at most ", maxRank, " dimensions."));
    double elements = 1;
    for (const std::int64_t extent : shape)
        elements *= static_cast<double>(std::max<std::int64_t>(extent, 1));
    if (elements > maxElements)
        scanner.failAt(size.offset, "This tensor is too large for any memory.");
}

void readSize(Scanner& scanner, std::vector<std::int64_t>& shape) {
    const auto size = scanner.number();
    if (!size)
        scanner.fail("Expected a size: a whole number, such as 1.");
    addSize(scanner, shape, *size);
}

std::string_view acceptOpening(Scanner& scanner) {
    return scanner.accept("[") ? "]" : scanner.accept("(") ? ")" : "";
}

double valueOf(const Spec& number) {
    return number.kind == Spec::Kind::Int ? static_cast<double>(number.integer) : number.real;
}

void readRange(Scanner& scanner, const Spec& low, TensorSpec& tensor) {
    if (!scanner.accept(".."))
        scanner.fail("Expected '..': a range looks like 0..100.");
    const auto high = scanner.number();
    if (!high)
        scanner.fail("Expected the end of the range, as in 0..100.");
    const DtypeFacts& facts = factsOf(tensor.dtype);
    for (const Spec* end : {&low, &*high}) {
        const double value = valueOf(*end);
        if (std::isnan(value) || value < facts.low || value > facts.high)
            scanner.failAt(end->offset,
                           concat("This is outside the range that ", facts.names[0], " can take."));
        if (facts.isInteger && value != std::floor(value))
            scanner.failAt(end->offset, concat("A range of ", facts.names[0], " needs whole numbers."));
    }
    tensor.low = valueOf(low);
    tensor.high = valueOf(*high);
    if (tensor.low >= tensor.high)
        scanner.failAt(high->offset,
                       "The range is empty: its end, which is left out, must be above its start.");
}

void readModifier(Scanner& scanner, TensorSpec& tensor) {
    const std::size_t start = scanner.offset();
    const auto require = [&](bool holds, const char* why) {
        if (!holds)
            scanner.failAt(start, why);
    };
    const auto low = scanner.number();
    std::string name = low ? "" : lowerCase(scanner.word());
    if (name == "channels" && scanner.accept("-"))
        name += '_' + lowerCase(scanner.word());

    if (low || name == "ones" || name == "zeros") {
        require(tensor.fill == Fill::Random, "This tensor's values are already given.");
        tensor.fill = low ? Fill::Range : name == "ones" ? Fill::Ones : Fill::Zeros;
        if (low)
            readRange(scanner, *low, tensor);
    } else if (name == "grad" || name == "requires_grad") {
        require(!factsOf(tensor.dtype).isInteger, "Only floating-point tensors can require gradients.");
        tensor.requiresGrad = true;
    } else if (name == "cpu") {
        tensor.onHost = true;
    } else {
        const bool transposed = name == "transposed";
        const std::size_t rank = tensor.shape.size();
        require(transposed || name == "channels_last" || name == "channels_last_3d",
                "Expected grad, cpu, transposed, channels_last, ones, zeros, or a range such as 0..100.");
        require(tensor.layout == Layout::Contiguous, "This tensor's layout is already given.");
        require(!transposed || rank >= 2, "A transposed tensor needs at least 2 dimensions.");
        require(transposed || rank == 4 || rank == 5, "channels_last needs 4 or 5 dimensions.");
        tensor.layout = transposed ? Layout::Transposed : Layout::ChannelsLast;
    }
}

} // namespace

std::optional<Dtype> dtypeNamed(std::string_view name) {
    name.remove_prefix(name.starts_with("torch.") ? 6 : name.starts_with("np.") ? 3 : 0);
    for (std::size_t index = 0; index < dtypes.size(); ++index)
        if (std::ranges::any_of(dtypes.at(index).names,
                                [&](const char* known) { return known && name == known; }))
            return static_cast<Dtype>(index);
    return std::nullopt;
}

const char* nameOf(Dtype dtype) {
    return factsOf(dtype).names[0];
}

bool acceptTimes(Scanner& scanner) {
    return scanner.accept("x") || scanner.accept("X") || scanner.accept("×") || scanner.accept("*");
}

std::vector<std::int64_t> readShape(Scanner& scanner) {
    std::vector<std::int64_t> shape;
    const std::string_view outer = acceptOpening(scanner);
    if (outer.empty()) {
        do
            readSize(scanner, shape);
        while (acceptTimes(scanner));
        return shape;
    }
    const std::string_view inner = acceptOpening(scanner);
    const std::string_view closing = inner.empty() ? outer : inner;
    while (!scanner.accept(closing)) {
        readSize(scanner, shape);
        if (!scanner.acceptComma() && !acceptTimes(scanner) && !scanner.sees(closing))
            scanner.fail(concat("Expected ',' or '", closing, "'."));
    }
    if (!inner.empty())
        scanner.expect(outer);
    return shape;
}

void readModifiers(Scanner& scanner, TensorSpec& tensor) {
    while (scanner.accept(":"))
        readModifier(scanner, tensor);
}

bool isShape(const Spec& spec) {
    return (spec.kind == Spec::Kind::List || spec.kind == Spec::Kind::Tuple) &&
           std::ranges::all_of(spec.items, [](const Spec& item) { return item.kind == Spec::Kind::Int; });
}

Spec tensorOfShape(const Scanner& scanner, const Spec& shape) {
    Spec spec{.kind = Spec::Kind::Tensor, .offset = shape.offset};
    for (const Spec& size : shape.items)
        addSize(scanner, spec.tensor.shape, size);
    return spec;
}

} // namespace fusescope::inputs
