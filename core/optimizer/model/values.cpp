#include "core/optimizer/model/values.h"

#include "core/optimizer/machine/gpu.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/tensors.h"
#include "core/optimizer/model/variants.h"
#include "core/support/text.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/enum_type.h>

namespace fusescope::optimizer {
namespace {

using inputs::Spec;
using Kind = Spec::Kind;

double totalBytes(const Spec& spec) {
    double bytes = spec.kind == Kind::Tensor ? bytesOf(spec.tensor) : 0;
    for (const Spec& item : spec.items)
        bytes += totalBytes(item);
    return bytes;
}

/// Builds values of the types that a method's schema asks for.
class ValueMaker {
public:
    ValueMaker(const Model& model, std::string_view text, std::uint64_t seed)
        : model_(model), text_(text), generator_(at::detail::createCPUGenerator(seed)) {}

    const ArgumentPaths& onHost() const { return onHost_; }

    /// Marks the tensors in `spec` that turn out to belong on the host.
    c10::IValue make(Spec& spec, const c10::TypePtr& type, const ArgumentPath& path) {
        try {
            return fit(untyped(spec, path), type);
        } catch (const UserError&) {
            throw;
        } catch (const std::exception& error) {
            throw inputs::SpecError(text_, spec.offset, errorText(error));
        }
    }

private:
    /// Containers hold Any, as those that torch.save wrote do.
    c10::IValue untyped(Spec& spec, const ArgumentPath& path) {
        c10::impl::GenericList items(c10::AnyType::get());
        for (Spec& item : spec.items) {
            const bool followsKey = spec.kind == Kind::Dict && items.size() % 2 == 1;
            const c10::IValue key = followsKey ? items.get(items.size() - 1) : c10::IValue(std::ssize(items));
            items.push_back(untyped(item, pathTo(path, key)));
        }
        switch (spec.kind) {
        case Kind::None:
            return {};
        case Kind::Bool:
            return spec.integer != 0;
        case Kind::Int:
            return spec.integer;
        case Kind::Float:
            return spec.real;
        case Kind::String:
            return spec.text;
        case Kind::Tensor:
            return placed(makeTensor(spec.tensor, generator_).set_requires_grad(spec.tensor.requiresGrad),
                          spec, path);
        case Kind::File:
            return placed(saved(spec), spec, path);
        case Kind::List:
            return items;
        case Kind::Tuple:
            return c10::ivalue::Tuple::create(items.vec());
        case Kind::Dict:
            break;
        }
        c10::impl::GenericDict entries(c10::AnyType::get(), c10::AnyType::get());
        for (std::size_t key = 0; key + 1 < items.size(); key += 2)
            entries.insert_or_assign(items.get(key), items.get(key + 1));
        return entries;
    }

    c10::IValue placed(const c10::IValue& value, Spec& spec, const ArgumentPath& path) {
        keepOnHost(value, path, spec.tensor.onHost);
        spec.tensor.onHost = spec.tensor.onHost || onHost_.contains(path);
        return value;
    }

    /// Unasked, only vectors of integers stay. A larger tensor that lengths are computed from is also data.
    void keepOnHost(const c10::IValue& value, const ArgumentPath& path, bool isAsked) {
        if (value.isTensor()) {
            const at::Tensor& tensor = value.toTensor();
            if (isAsked || (tensor.dim() <= 1 && !tensor.is_floating_point() && model_.needsOnHost(path))) {
                onHost_.insert(path);
                hostTensors_.push_back(tensor);
            }
        } else if (value.isGenericDict()) {
            for (const auto& entry : value.toGenericDict())
                keepOnHost(entry.value(), pathTo(path, entry.key()), isAsked);
        } else if (value.isList() || value.isTuple()) {
            for (std::int64_t index = 0;
                 const c10::IValue& item :
                 value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef())
                keepOnHost(item, pathTo(path, index++), isAsked);
        }
    }

    c10::Device deviceFor(const at::Tensor& tensor) const {
        const auto isIt = [&](const at::Tensor& kept) { return kept.is_same(tensor); };
        return std::ranges::any_of(hostTensors_, isIt) ? c10::Device(c10::kCPU) : model_.device();
    }

    c10::IValue saved(const Spec& spec) const {
        const auto bundled = spec.text.starts_with(bundledPrefix) ? model_.bundledInputs() : std::nullopt;
        for (std::size_t index = 0; bundled && index < bundled->size(); ++index)
            if (spec.text == concat(bundledPrefix, index))
                return (*bundled)[index].deepcopy();
        try {
            return loadValue(spec.text);
        } catch (const std::exception& error) {
            throw inputs::SpecError(text_, spec.offset,
                                    concat("Cannot read ", spec.text, ": ", errorText(error), '.'));
        }
    }

    c10::IValue fit(const c10::IValue& value, const c10::TypePtr& type) const {
        if (type->kind() == c10::TypeKind::OptionalType)
            return value.isNone() ? value : fit(value, type->expectRef<c10::OptionalType>().getElementType());
        if (type->kind() == c10::TypeKind::UnionType)
            return fitOneOf(value, type);
        if (value.isTensor() && c10::TensorType::get()->isSubtypeOf(*type))
            return adaptedInput(value.toTensor().detach().to(deviceFor(value.toTensor())), model_.variant())
                .set_requires_grad(value.toTensor().requires_grad());
        if (value.isList() || value.isTuple() || value.isGenericDict())
            return fitContainer(value, type);
        if (value.isInt() && type->kind() == c10::TypeKind::FloatType)
            return static_cast<double>(value.toInt());
        if (value.isString() && type->kind() == c10::TypeKind::DeviceObjType)
            return model_.device().is_cpu() ? model_.device() : c10::Device(value.toStringRef());
        if (const auto choice = type->cast<c10::EnumType>())
            for (const auto& [name, option] : choice->enumNamesValues())
                if (option == value)
                    return c10::IValue(c10::make_intrusive<c10::ivalue::EnumHolder>(choice, name, option));
        if (!value.type()->isSubtypeOf(*type))
            refuse(value, type);
        return value;
    }

    c10::IValue fitOneOf(const c10::IValue& value, const c10::TypePtr& type) const {
        if (!value.isTensor() && value.type()->isSubtypeOf(*type))
            return value;
        for (const c10::TypePtr& option : type->containedTypes()) {
            try {
                return fit(value, option);
            } catch (const std::runtime_error&) {
                continue;
            }
        }
        refuse(value, type);
    }

    c10::IValue fitContainer(const c10::IValue& value, const c10::TypePtr& type) const {
        if (type->kind() == c10::TypeKind::AnyType)
            return value;
        if (const auto object = type->cast<c10::ClassType>(); object && value.isGenericDict())
            return fitObject(value.toGenericDict(), object);
        if (const auto dictionary = type->cast<c10::DictType>(); dictionary && value.isGenericDict()) {
            c10::impl::GenericDict entries(dictionary->getKeyType(), dictionary->getValueType());
            for (const auto& entry : value.toGenericDict())
                entries.insert(fit(entry.key(), dictionary->getKeyType()),
                               fit(entry.value(), dictionary->getValueType()));
            return entries;
        }
        if (value.isGenericDict())
            refuse(value, type);
        std::vector<c10::IValue> items =
            value.isList() ? value.toListRef().vec() : value.toTupleRef().elements().vec();
        if (const auto list = type->cast<c10::ListType>()) {
            c10::impl::GenericList fitted(list->getElementType());
            for (const c10::IValue& item : items)
                fitted.push_back(fit(item, list->getElementType()));
            return fitted;
        }
        const auto tuple = type->cast<c10::TupleType>();
        if (!tuple || tuple->elements().size() != items.size())
            refuse(value, type);
        for (std::size_t index = 0; index < items.size(); ++index)
            items[index] = fit(items[index], tuple->elements()[index]);
        return tuple->name() ? c10::ivalue::Tuple::createNamed(items, tuple)
                             : c10::ivalue::Tuple::create(items);
    }

    /// An instance of a script class is given as a dictionary of its attributes.
    c10::IValue fitObject(const c10::impl::GenericDict& fields, const c10::ClassTypePtr& type) const {
        const auto object = c10::ivalue::Object::create(
            c10::StrongTypePtr(model_.module()._ivalue()->compilation_unit(), type), type->numAttributes());
        for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
            const auto field = fields.find(type->getAttributeName(slot));
            if (field == fields.end())
                throw std::runtime_error(
                    concat("This ", type->name()->name(), " lacks \"", type->getAttributeName(slot), "\"."));
            object->setSlot(slot, fit(field->value(), type->getAttribute(slot)));
        }
        return object;
    }

    [[noreturn]] static void refuse(const c10::IValue& value, const c10::TypePtr& type) {
        const std::string given = value.isGenericDict() ? "Dict" : value.isList() ? "List" : value.tagKind();
        throw std::runtime_error(
            concat("The method takes ", type->annotation_str(), " here, not this ", given, '.'));
    }

    const Model& model_;
    std::string_view text_;
    at::Generator generator_;
    ArgumentPaths onHost_;
    std::vector<at::Tensor> hostTensors_;
};

void checkMemory(const std::vector<inputs::Argument>& arguments, c10::Device device) {
    constexpr double worthAsking = 1e7;
    constexpr double mostBytes = 9e18;
    double bytes = 0;
    for (const inputs::Argument& argument : arguments)
        bytes += totalBytes(argument.value);
    if (bytes < worthAsking)
        return;
    const std::int64_t free =
        std::min(availableHostMemory(), device.is_cuda() ? availableGpuMemory() : INT64_MAX);
    if (bytes > static_cast<double>(free))
        throw UserError(concat("These inputs need ", bytes > mostBytes ? "more than " : "",
                               formatBytes(static_cast<std::int64_t>(std::min(bytes, mostBytes))),
                               " of memory, and ", formatBytes(free), " is free. Give smaller shapes."));
}

} // namespace

Arguments makeArguments(const Model& model, const std::string& spec, std::uint64_t seed) {
    std::vector<inputs::Argument> given = inputs::bind(spec, model.slots());
    checkMemory(given, model.device());
    ValueMaker maker(model, spec, seed);
    Arguments result{.stack = {model.module()._ivalue()}};
    auto next = given.begin();
    for (const c10::Argument& parameter : c10::ArrayRef(model.schema().arguments()).slice(1)) {
        if (next != given.end() && (next->name.empty() || next->name == parameter.name()))
            result.stack.push_back(
                maker.make((next++)->value, parameter.type(), std::to_string(result.stack.size())));
        else
            result.stack.push_back(parameter.default_value().value_or(c10::IValue()));
    }
    result.spec = inputs::print(given);
    result.onHost = maker.onHost();
    return result;
}

} // namespace fusescope::optimizer
