#include "core/optimizer/model/input_guesses.h"

#include "core/optimizer/graphs/walk.h"
#include "core/optimizer/model/input_hints.h"
#include "core/optimizer/model/tensors.h"
#include "core/optimizer/model/values.h"
#include "core/support/text.h"

#include <ATen/core/enum_type.h>
#include <ATen/ops/empty.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import_read.h>

namespace fusescope::optimizer {
namespace {

using inputs::Spec;
using Kind = Spec::Kind;
using Shape = std::vector<std::int64_t>;
using Use = InputHint::Use;

constexpr std::size_t attempts = 10;

const InputHint& partOf(const InputHint& hint, const c10::IValue& key) {
    for (const auto& [known, part] : hint.parts)
        if (known == key && part.use != Use::Unknown)
            return part;
    return hint;
}

/// Indices must stay inside their embedding; other integers are most often masks.
void chooseFill(inputs::TensorSpec& tensor, const InputHint& hint, inputs::Fill otherIntegers) {
    if (tensor.dtype < inputs::Dtype::I16)
        return;
    tensor.fill =
        hint.use == Use::Tokens && tensor.dtype != inputs::Dtype::Bool ? inputs::Fill::Range : otherIntegers;
    if (tensor.fill == inputs::Fill::Range)
        tensor.high = static_cast<double>(hint.size);
}

Spec specLike(const c10::IValue& value, const InputHint& hint, inputs::Fill otherIntegers) {
    if (value.isTensor()) {
        Spec spec{.kind = Kind::Tensor, .tensor = specOf(value.toTensor())};
        chooseFill(spec.tensor, hint, otherIntegers);
        return spec;
    }
    if (value.isString())
        return {.kind = Kind::String, .text = value.toStringRef()};
    if (value.isInt() || value.isBool())
        return {.kind = value.isInt() ? Kind::Int : Kind::Bool,
                .integer = value.isInt() ? value.toInt() : value.toBool()};
    if (value.isDouble())
        return {.kind = Kind::Float, .real = value.toDouble()};
    Spec spec;
    if (value.isGenericDict()) {
        spec.kind = Kind::Dict;
        for (const auto& entry : value.toGenericDict()) {
            spec.items.push_back(specLike(entry.key(), hint, otherIntegers));
            spec.items.push_back(specLike(entry.value(), partOf(hint, entry.key()), otherIntegers));
        }
    } else if (value.isList() || value.isTuple()) {
        spec.kind = value.isList() ? Kind::List : Kind::Tuple;
        for (const c10::IValue& item :
             value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef())
            spec.items.push_back(specLike(item, partOf(hint, std::ssize(spec.items)), otherIntegers));
    }
    return spec;
}

/// Their storages are empty, so only their sizes may be looked at.
std::vector<c10::IValue> tracedInputs(const Model& model) {
    try {
        caffe2::serialize::PyTorchStreamReader archive(model.path());
        if (!archive.hasRecord("traced_inputs.pkl"))
            return {};
        const auto byMethod =
            jit::readArchiveAndTensors("traced_inputs", "", "", std::nullopt, std::nullopt, at::kCPU, archive)
                .toGenericDict();
        const auto found = byMethod.find(model.schema().name());
        return found == byMethod.end() ? std::vector<c10::IValue>() : found->value().toListRef().vec();
    } catch (const c10::Error&) {
        return {}; // A flatbuffer, which is no archive.
    }
}

/// Makes up one value for each attempt from an argument's type and first users.
class Guesser {
public:
    Guesser(const InputHints& hints, std::size_t attempt) : hints_(hints), attempt_(attempt) {}

    Spec guess(const c10::TypePtr& type, const InputHint& hint, bool inList = false) const {
        switch (type->kind()) {
        case c10::TypeKind::TensorType:
        case c10::TypeKind::AnyType:
            return tensor(hint, inList);
        case c10::TypeKind::IntType:
        case c10::TypeKind::NumberType:
            return {.kind = Kind::Int, .integer = 1};
        case c10::TypeKind::FloatType:
            return {.kind = Kind::Float, .real = 1};
        case c10::TypeKind::BoolType:
            return {.kind = Kind::Bool};
        case c10::TypeKind::StringType:
            return {.kind = Kind::String, .text = "text"};
        case c10::TypeKind::DeviceObjType:
            return {.kind = Kind::String, .text = "cuda"};
        case c10::TypeKind::EnumType:
            return specLike(type->expectRef<c10::EnumType>().enumNamesValues()[0].second, hint,
                            inputs::Fill::Ones);
        case c10::TypeKind::UnionType:
            return guess(type->containedType(0), hint, inList);
        default:
            return container(type, hint);
        }
    }

private:
    Spec container(const c10::TypePtr& type, const InputHint& hint) const {
        Spec spec;
        if (const auto tuple = type->cast<c10::TupleType>()) {
            spec.kind = Kind::Tuple;
            for (const c10::TypePtr& element : tuple->elements())
                spec.items.push_back(guess(element, partOf(hint, std::ssize(spec.items))));
        } else if (const auto list = type->cast<c10::ListType>()) {
            spec.kind = Kind::List;
            std::int64_t length = 1;
            for (const auto& part : hint.parts)
                length = std::max(length, part.key.toInt() < 0 ? -part.key.toInt() : part.key.toInt() + 1);
            for (std::int64_t index = 0; index < std::min<std::int64_t>(length, 64); ++index)
                spec.items.push_back(guess(list->getElementType(), partOf(hint, index), true));
        } else if (const auto dictionary = type->cast<c10::DictType>()) {
            spec.kind = Kind::Dict;
            for (const auto& part : hint.parts) {
                spec.items.push_back(specLike(part.key, hint, inputs::Fill::Ones));
                spec.items.push_back(guess(dictionary->getValueType(), part.hint));
            }
            if (hint.parts.empty())
                spec.items = {guess(dictionary->getKeyType(), {}), guess(dictionary->getValueType(), hint)};
        } else if (const auto object = type->cast<c10::ClassType>()) {
            spec.kind = Kind::Dict;
            for (std::size_t slot = 0; slot < object->numAttributes(); ++slot) {
                spec.items.push_back({.kind = Kind::String, .text = object->getAttributeName(slot)});
                spec.items.push_back(guess(object->getAttribute(slot), hint));
            }
        }
        return spec;
    }

    Spec tensor(const InputHint& own, bool inList) const {
        // An argument that says nothing of itself, such as a mask, most often goes with one that does.
        const auto other = std::ranges::find_if(hints_.arguments, [](const InputHint& hint) {
            return hint.use != Use::Unknown && hint.use != Use::Lengths;
        });
        if (own.use == Use::Lengths)
            return lengthsOf(tensor({}, false).tensor.shape, own.size);
        const InputHint& hint = own.use == Use::Unknown && other != hints_.arguments.end() ? *other : own;
        const std::vector<Shape> shapes = shapesFor(hint, inList);
        Spec spec{.kind = Kind::Tensor, .tensor = specOf(at::empty({0}, hint.dtype))};
        spec.tensor.shape = shapes[attempt_ % shapes.size()];
        chooseFill(spec.tensor, own, inputs::Fill::Ones);
        return spec;
    }

    /// Every sequence is as long as the padding, so the lengths are sorted and the same in each call.
    static Spec lengthsOf(Shape padded, std::int64_t batchDim) {
        padded.resize(2, 1);
        const auto steps = static_cast<double>(padded[1 - batchDim]);
        return {.kind = Kind::Tensor,
                .tensor = {.dtype = inputs::Dtype::I64,
                           .shape = {padded[batchDim]},
                           .fill = inputs::Fill::Range,
                           .low = steps,
                           .high = steps + 1}};
    }

    std::vector<Shape> shapesFor(const InputHint& hint, bool inList) const {
        const std::int64_t size = hint.size;
        switch (hint.use) {
        case Use::Convolution:
            return convolutionShapes(hint, inList);
        case Use::Features:
            return {{8, size}, {2, 16, size}, {size}, {size, size}};
        case Use::Sequence:
            return {{16, 16, size}}; // As many steps as samples, so that a state fits whichever comes first.
        case Use::State:
            return {{1, 16, size}, {2, 16, size}, {4, 16, size}, {3, 16, size}, {6, 16, size}};
        case Use::Tokens:
            return {{1, 128}, {1, 16}, {16}, {16, 1}};
        case Use::Lengths:
        case Use::Unknown:
            break;
        }
        return {{8, 128}, {1024}, {2, 16, 128}, {1, 3, 224, 224}, {64, 64}, {1, 16000}, {}};
    }

    std::vector<Shape> convolutionShapes(const InputHint& hint, bool inList) const {
        const bool isPicture = hint.size <= 4;
        std::vector<std::int64_t> extents = hint.spatialDims == 1 ? Shape{isPicture ? 16000 : 128, 3000, 1024}
                                            : hint.spatialDims == 2
                                                ? Shape{isPicture ? 224 : 32, 32, 28, 256, 299}
                                                : Shape{isPicture ? 112 : 16, 32, 224};
        const auto& checked = hints_.checkedSizes;
        extents.insert(extents.begin() + 1, checked.begin(),
                       checked.begin() + std::min<std::ptrdiff_t>(2, std::ssize(checked)));
        std::vector<Shape> shapes;
        for (const std::int64_t extent : extents) {
            Shape& shape = shapes.emplace_back(Shape{1, hint.size});
            shape.insert(shape.end(), hint.spatialDims, extent);
            if (hint.spatialDims == 3)
                shape[2] = 16;
        }
        // Lists usually hold samples, and some models add the batch or the channel themselves.
        const Shape unbatched(shapes[0].begin() + 1, shapes[0].end());
        shapes.insert(inList ? shapes.begin() : shapes.end(), unbatched);
        return shapes;
    }

    const InputHints& hints_;
    std::size_t attempt_;
};

/// Empty if nothing is known but its type.
std::string evidenceFor(const InputHint& hint) {
    std::vector<std::string> keys;
    for (const auto& part : hint.parts)
        if (part.key.isString())
            keys.push_back(concat('"', part.key, '"'));
    std::vector<std::string> facts;
    if (!keys.empty())
        facts.push_back("the code reads " + join(keys, ", "));
    if (!hint.evidence.empty())
        facts.push_back(hint.evidence);
    return join(facts, ", and ");
}

} // namespace

std::optional<std::int64_t> tracedBatch(const Model& model) {
    const std::vector<c10::IValue> traced = tracedInputs(model);
    const bool isKnown = !traced.empty() && traced[0].isTensor() && traced[0].toTensor().dim() > 1;
    return isKnown ? std::optional(traced[0].toTensor().size(0)) : std::nullopt;
}

InputGuesses guessInputs(const Model& model) {
    InputGuesses guesses;
    const auto offer = [&](std::vector<inputs::Argument> arguments, const std::string& reason) {
        // A model that takes gradients may want them of its inputs, and leave it to its caller to allow that.
        for (inputs::Argument& argument : arguments)
            if (Spec& value = argument.value;
                value.kind == Kind::Tensor && value.tensor.dtype < inputs::Dtype::I8)
                value.tensor.requiresGrad = model.differentiates();
        const std::string spec = inputs::print(arguments);
        if (std::ranges::count(guesses.candidates, spec, &ChosenInputs::spec) == 0)
            guesses.candidates.push_back({spec, reason});
    };
    if (const auto bundled = model.bundledInputs()) {
        std::vector<inputs::Argument> arguments;
        for (std::size_t index = 0; index < bundled->size(); ++index)
            arguments.push_back({.value = {.kind = Kind::File, .text = concat(bundledPrefix, index)}});
        offer(arguments, "The inputs bundled with the model");
    }

    const InputHints hints = findInputHints(model);
    const std::vector<c10::IValue> traced = tracedInputs(model);
    for (const inputs::Fill fill : {inputs::Fill::Ones, inputs::Fill::Zeros}) {
        std::vector<inputs::Argument> arguments;
        try {
            for (std::size_t index = 0; index < std::min(traced.size(), hints.arguments.size()); ++index)
                arguments.push_back({.value = specLike(traced[index], hints.arguments[index], fill)});
        } catch (const std::runtime_error&) {
            break; // A dtype that specs cannot name.
        }
        if (!arguments.empty())
            offer(arguments, "The shapes and dtypes that the model was traced with");
    }

    const auto parameters = c10::ArrayRef(model.schema().arguments()).slice(1);
    std::vector<std::string> evidence;
    std::vector<std::string> unexplained;
    std::size_t required = 0;
    for (; required < parameters.size() && !parameters[required].default_value(); ++required) {
        const InputHint& hint = hints.arguments[required];
        if (const std::string known = evidenceFor(hint); known.empty())
            unexplained.push_back(parameters[required].name());
        else
            evidence.push_back(concat(parameters[required].name(), ": ", known));
        if (hint.use == Use::Unknown)
            guesses.blind.push_back(parameters[required].name());
    }
    if (!unexplained.empty())
        evidence.push_back(join(unexplained, ", ") + (unexplained.size() == 1
                                                          ? ": a guess, from its type alone"
                                                          : ": guesses, each from its type alone"));
    for (std::size_t attempt = 0; attempt < attempts; ++attempt) {
        std::vector<inputs::Argument> arguments;
        for (std::size_t index = 0; index < required; ++index)
            arguments.push_back(
                {.value = Guesser(hints, attempt).guess(parameters[index].type(), hints.arguments[index])});
        offer(arguments,
              required == 0 ? "The method needs no arguments" : "Clues for " + join(evidence, "; for "));
    }
    return guesses;
}

} // namespace fusescope::optimizer
