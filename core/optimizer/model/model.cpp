#include "core/optimizer/model/model.h"

#include "core/optimizer/graphs/locator.h"
#include "core/optimizer/graphs/walk.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/mobile.h"
#include "core/optimizer/model/operators.h"
#include "core/optimizer/model/variants.h"
#include "core/run/needs_cpu.h"
#include "core/support/file_hash.h"
#include "core/support/text.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/view_as_real.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/passes/inline_fork_wait.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/serialization/import.h>

#include <filesystem>

namespace fusescope::optimizer {
namespace {

std::string nameOf(const std::string& path) {
    return std::filesystem::path(path).filename();
}

/// Whether a record with that ending holds the word. None for a flatbuffer, which is no archive.
std::optional<bool> archiveMentions(const std::string& path, std::string_view ending,
                                    std::string_view word) try {
    caffe2::serialize::PyTorchStreamReader archive(path);
    return std::ranges::any_of(archive.getAllRecords(), [&](const std::string& name) {
        if (!name.ends_with(ending))
            return false;
        const auto [data, size] = archive.getRecord(name);
        return std::string_view(static_cast<const char*>(data.get()), size).find(word) !=
               std::string_view::npos;
    });
} catch (const c10::Error&) {
    return std::nullopt;
}

jit::Module load(const run::Settings& settings, c10::Device device) {
    for (const std::string& library : settings.libraries)
        loadLibrary(library);
    for (bool isRetry = false;; isRetry = true) {
        try {
            return jit::load(settings.target.path, device);
        } catch (const std::exception& error) {
            const std::string text = errorText(error);
            const std::string missing = missingOperator(text);
            if (archiveMentions(settings.target.path, ".py", "ConstantMKLDNNTensor").value_or(false))
                throw UserError(
                    nameOf(settings.target.path) +
                    " was saved after torch.jit.optimize_for_inference, and PyTorch cannot load such "
                    "files. Save the model before that step.");
            // Some builds of minizip rebuild a lost directory, so the check before this one may let it pass.
            if (contains(text, "failed finding central directory"))
                throw UserError(nameOf(settings.target.path) + " is cut short. Copy or download it again.");
            if (missing.empty())
                throw UserError(concat("PyTorch could not load ", nameOf(settings.target.path), ": ", text));
            if (isRetry || !loadPackageOf(missing))
                throw UserError(concat(nameOf(settings.target.path), ' ', missingOperatorAdvice(missing)));
        }
    }
}

/// PyTorch crashes if it loads packed weights onto a GPU, so a file that may hold some is read on the host
/// first.
jit::Module loadIfItFits(const run::Settings& settings, c10::Device device) {
    if (device.is_cpu() || !archiveMentions(settings.target.path, ".pkl", "torch.classes.").value_or(true))
        return load(settings, device);
    const std::string why = whyPackedForCpu(load(settings, c10::kCPU));
    if (why.empty()) {
        jit::Module module = load(settings, device);
        module.to(device); // The reader of flatbuffers ignores the device.
        return module;
    }
    if (settings.device == "auto" || settings.device == "preview")
        throw run::NeedsCpu(why);
    throw UserError(
        concat(nameOf(settings.target.path), " cannot run on a GPU: ", why, ". Use --device cpu."));
}

/// Leaves out what saving and bundling add.
std::vector<jit::Method> ownMethods(const jit::Module& module) {
    std::vector<jit::Method> methods = module.get_methods();
    std::erase_if(methods, [](const jit::Method& method) {
        return method.name().starts_with("__") || method.name().find("bundled_input") != std::string::npos;
    });
    return methods;
}

jit::Method chooseMethod(const jit::Module& module, const run::Settings& settings) {
    const std::string wanted = settings.method.empty() ? "forward" : settings.method;
    if (const auto method = module.find_method(wanted))
        return *method;
    const std::vector<jit::Method> methods = ownMethods(module);
    if (settings.method.empty() && !methods.empty())
        return methods.front(); // The window lists the others.
    std::vector<std::string> names;
    names.reserve(methods.size());
    for (const jit::Method& method : methods)
        names.push_back(method.name());
    throw UserError(concat(nameOf(settings.target.path), " has no method \"", wanted, "\". ",
                           names.empty() ? "It has no methods at all: it holds only data."
                                         : concat("Give --method one of: ", join(names, ", "), '.')));
}

/// Named tuples and enums are spelled out as what a spec gives for them.
std::string annotation(const c10::Type& type) {
    return type.annotation_str([](const c10::Type& part) -> std::optional<std::string> {
        if (const auto* tuple = part.castRaw<c10::TupleType>(); tuple != nullptr && tuple->name())
            return annotation(*c10::TupleType::create(tuple->elements().vec()));
        if (const auto* choice = part.castRaw<c10::EnumType>())
            return annotation(*choice->getValueType());
        return std::nullopt;
    });
}

run::Method describeMethod(const jit::Method& method) {
    const c10::FunctionSchema& schema = method.function().getSchema();
    run::Method result{.name = method.name()};
    for (const c10::Argument& argument : c10::ArrayRef(schema.arguments()).slice(1)) {
        const auto& value = argument.default_value();
        result.parameters.push_back({argument.name(), annotation(*argument.type()),
                                     !value              ? ""
                                     : value->isTensor() ? "<Tensor>"
                                     : value->isString() ? concat('"', *value, '"')
                                                         : concat(*value)});
    }
    if (!schema.returns().empty())
        result.returns = annotation(*schema.returns().front().type());
    return result;
}

} // namespace

Model::Model(const run::Settings& settings, const Machine& machine)
    : path_(settings.target.path),
      device_(machine.device == run::Device::Cuda ? c10::Device(c10::kCUDA, machine.index)
                                                  : c10::Device(c10::kCPU)),
      variant_(settings.variant), backward_(settings.backward),
      plansForGpu_(machine.device != run::Device::Cpu), module_(loadIfItFits(settings, device_)),
      method_(chooseMethod(module_, settings)) {
    const std::string method = method_.name();
    try {
        module_ = transformed(module_, variant_, method, machine.device == run::Device::Preview);
    } catch (const std::exception& error) {
        throw UserError(
            concat("PyTorch could not make the ", settings.variant, " variant: ", errorText(error)));
    }
    method_ = module_.get_method(method);
    // Few files even mention these, which spares the others a copy of their graph.
    if (archiveMentions(path_, ".py", "grad(").value_or(true) ||
        archiveMentions(path_, ".py", "backward(").value_or(true)) {
        const std::shared_ptr<jit::Graph> whole = flatGraph();
        differentiates_ = std::ranges::any_of(allNodes(*whole->block()), [](const jit::Node* node) {
            return node->kind() == c10::Symbol::aten("grad") || node->kind() == c10::Symbol::aten("backward");
        });
    }
}

void Model::call(jit::Stack& stack, const std::function<void(jit::Stack&)>& forward, Loss kind) const {
    const c10::AutoGradMode gradMode(backward_ || differentiates_);
    const VariantModes modes(variant_);
    {
        const VariantAutocast autocast(variant_, device_.type());
        forward(stack);
    }
    if (!backward_)
        return;
    std::optional<at::Tensor> loss;
    stack.back().visit([&](const c10::IValue& part) {
        if (!part.isTensor() || !part.toTensor().requires_grad())
            return false;
        const at::Tensor& output = part.toTensor();
        at::Tensor terms = output.is_complex() ? at::view_as_real(output.resolve_conj()) : output;
        if (kind == Loss::Weighted && terms.layout() == at::kStrided) {
            // Eighths from 1/8 to 11/8, which every dtype holds exactly.
            const at::Tensor places = at::arange(terms.numel(), terms.options().dtype(at::kLong));
            terms = terms.mul(places.mul(7)
                                  .add(places.div(11, "floor"))
                                  .remainder(11)
                                  .add(1)
                                  .view(terms.sizes())
                                  .to(terms.dtype())
                                  .div(8));
        }
        const at::Tensor sum = terms.sum();
        loss = loss ? loss->add(sum) : sum;
        return false;
    });
    if (loss)
        loss->backward();
}

void Model::describe(run::Run& run) const {
    run.name = nameOf(path_);
    run.setup.modelPath = std::filesystem::absolute(path_);
    run.setup.modelHash = hashOfFile(path_);
    run.setup.method = method_.name();
    for (const jit::Method& method : ownMethods(module_))
        run.methods.add(describeMethod(method));
    addModules(module_, {}, run.program);
}

std::shared_ptr<jit::Graph> Model::flatGraph() const {
    std::shared_ptr<jit::Graph> copy = graph()->copy();
    jit::InlineForkWait(copy);
    jit::Inline(*copy);
    unpackMobileOps(*copy, module_);
    return copy;
}

std::vector<inputs::Slot> Model::slots() const {
    std::vector<inputs::Slot> slots;
    for (const run::Parameter& parameter : describeMethod(method_).parameters)
        slots.push_back({parameter.name, parameter.type, !parameter.defaultValue.empty()});
    return slots;
}

std::optional<std::vector<c10::IValue>> Model::bundledInputs() const {
    auto getter = module_.find_method("get_all_bundled_inputs_for_" + method_.name());
    if (!getter && method_.name() == "forward")
        getter = module_.find_method("get_all_bundled_inputs");
    if (!getter)
        return std::nullopt;
    const jit::GraphOptimizerEnabledGuard unoptimized(false);
    const c10::IValue sets = (*getter)({});
    if (!sets.isList() || sets.toListRef().empty())
        return std::nullopt;
    return sets.toListRef().front().toTupleRef().elements().vec();
}

bool Model::needsOnHost(const ArgumentPath& part) const {
    if (plansForGpu_ && !hostParts_)
        hostParts_ = partsNeededOnHost(*flatGraph());
    return hostParts_ && hostParts_->contains(part);
}

void Model::clearGradients() const {
    for (const at::Tensor& parameter : module_.parameters())
        if (parameter.defined())
            parameter.mutable_grad().reset();
}

} // namespace fusescope::optimizer
