#include "virtual_gpu/values/cuda_op.h"

#include "virtual_gpu/api.h"
#include "virtual_gpu/values/noted_op.h"

#include <ATen/Context.h>
#include <ATen/ops/count_nonzero.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/hash.h>

#include <set>

namespace fusescope::virtual_gpu {
namespace {

std::string_view shortName(const c10::OperatorHandle& op) {
    const std::string_view name = op.operator_name().name;
    return name.starts_with("aten::") ? name.substr(6) : name;
}

std::string libraryCallOf(const c10::OperatorHandle& op) {
    static const std::set<std::string_view> solvers{
        "cholesky", "cholesky_inverse", "_cholesky_solve_helper", "geqrf", "ormqr", "triangular_solve"};
    static const std::set<std::string_view> ownKernels{"linalg_vector_norm", "linalg_cross",
                                                       "linalg__powsum"};
    const std::string_view name = shortName(op);
    const bool isSolver =
        solvers.contains(name) ||
        ((name.starts_with("linalg_") || name.starts_with("_linalg_")) && !ownKernels.contains(name));
    if (!op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) || !(isSolver || name.starts_with("_fft_")))
        return {};
    return (isSolver ? "cuSOLVER " : "cuFFT ") + std::string(name);
}

bool overwritesSelf(std::string_view name) {
    static const std::set<std::string_view> names{
        "fill_",   "zero_",          "copy_",         "normal_",      "uniform_",
        "random_", "bernoulli_",     "geometric_",    "exponential_", "log_normal_",
        "cauchy_", "_foreach_zero_", "_foreach_copy_"};
    return names.contains(name);
}

/// Random numbers are the CPU's, seeded from where CUDA's generator stands. So seeding, saving and restoring
/// that generator work as on a GPU, which checkpointing relies on.
class RandomSource {
public:
    RandomSource(const Values& arguments, c10::DeviceIndex device) {
        const auto given = std::ranges::find_if(arguments, &c10::IValue::isGenerator);
        generator_ = given != arguments.end() && given->toGenerator().defined()
                         ? given->toGenerator()
                         : at::globalContext().defaultGenerator({c10::kCUDA, device});
        before_ = generator_.get_offset();
    }

    /// Nothing if the op took no numbers from it, as cuDNN's recurrent layers do.
    std::optional<std::uint64_t> seed() const {
        if (generator_.get_offset() == before_)
            return std::nullopt;
        return c10::twang_mix64(c10::twang_mix64(generator_.current_seed()) + before_);
    }

private:
    at::Generator generator_;
    std::uint64_t before_;
};

/// For a CUDA graph, each of whose replays draws new numbers.
std::uint64_t nextSeed() {
    static std::atomic<std::uint64_t> count = 0;
    return c10::twang_mix64(++count);
}

/// nonzero's later launches depend on the count that it reads back. Without values it gets the largest.
std::int32_t countOfNonzero(const at::Tensor& tensor) {
    const Unobserved unobserved;
    const bool isHollow = fusescope_gpu_is_hollow(tensor.nbytes());
    return static_cast<std::int32_t>(
        isHollow ? tensor.numel() : at::count_nonzero(onCpu(tensor).toTensor()).item<std::int64_t>());
}

void storeAll(const Values& results, const Values& outputs) {
    for (std::size_t at = 0; at < std::min(results.size(), outputs.size()); ++at)
        store(results[at], outputs[at]);
}

} // namespace

CudaOp::CudaOp(const c10::OperatorHandle& op, bool isNested)
    : op_(op), cpuForm_(op, isNested), libraryCall_(libraryCallOf(op)),
      isRandom_(op.hasTag(at::Tag::nondeterministic_seeded)), onlyWritesSelf_(overwritesSelf(shortName(op))) {
}

Values CudaOp::aliased(const Values& values) const {
    Values aliases;
    aliases.reserve(values.size());
    std::ranges::transform(values, std::back_inserter(aliases), onCpu);
    return aliases;
}

Computation CudaOp::describe(const Values& arguments, const Values& outputs) const {
    Computation computation;
    computation.unknownTruth = shortName(op_) == "all";
    for (std::size_t at = 0; at < arguments.size(); ++at) {
        const c10::Argument& argument = op_.schema().arguments()[at];
        if (!argument.is_out() && !(at == 0 && onlyWritesSelf_))
            computation.reads(arguments[at]);
        if (isWritten(argument))
            computation.writes(arguments[at]);
    }
    for (const c10::IValue& output : outputs)
        computation.writes(output);
    return computation;
}

void CudaOp::run(c10::DispatchKeySet keys, c10::DeviceIndex device, Values& stack) const {
    OpenOp*& innermost = *fusescope_gpu_open_op();
    OpenOp* const outer = innermost;
    if (!libraryCall_.empty())
        return runOnCpuAlone(device, stack);
    // An op that is behind will be computed whole, so those inside it need no values.
    if (outer != nullptr && outer->isBehind)
        return op_.redispatchBoxed(keys, &stack);

    const c10::FunctionSchema& schema = op_.schema();
    const Values arguments(stack.end() - std::ssize(schema.arguments()), stack.end());
    void* const stream = currentStream(device);
    const bool isCapturing = fusescope_gpu_is_capturing(stream);
    const auto random =
        isRandom_ && !isCapturing ? std::make_unique<RandomSource>(arguments, device) : nullptr;
    OpenOp open{.answer = shortName(op_) == "nonzero" ? countOfNonzero(arguments[0].toTensor()) : 0};
    const std::size_t below = stack.size() - arguments.size();
    try {
        innermost = &open;
        const auto close = c10::make_scope_exit([&] { innermost = outer; });
        op_.redispatchBoxed(keys, &stack);
    } catch (const c10::Error&) {
        // It may only have been misled by what it read. If the arguments are at fault, the CPU raises too.
        if (!open.hasRead || !cpuForm_)
            throw;
        stack.resize(below);
        stack.insert(stack.end(), arguments.begin(), arguments.end());
        return runOnCpuAlone(device, stack);
    }
    if (open.usedTf32)
        NotedOp::noteTf32();
    if (!open.isBehind)
        return;
    if (!cpuForm_ && outer != nullptr) {
        outer->isBehind = true;
        outer->hasRead = open.hasRead;
        return;
    }
    TORCH_CHECK(cpuForm_ || !fusescope_gpu_computes_all(), "Preview cannot compute the values of ",
                schema.name(), ", which has no CPU form. Run with --no-values.");

    const auto firstOutput = stack.end() - std::ssize(schema.returns());
    const Values outputs(firstOutput, stack.end());
    std::optional<Unobserved> unobserved(std::in_place);
    Computation computation = describe(arguments, outputs);
    OpCall call{schema, aliased(arguments), aliased(outputs)};
    const bool usesTf32 = open.usedTf32 || (call.isSet("allow_tf32") && fusescope_gpu_has_tf32());
    const auto results = [this, usesTf32,
                          seed = random ? random->seed() : std::nullopt](const OpCall& given) {
        std::optional<SeededRandom> seeded;
        if (isRandom_)
            seeded.emplace(seed ? *seed : nextSeed());
        return cpuForm_(given, usesTf32);
    };

    if (!open.hasRead || isCapturing) {
        // A graph keeps the value that a number on the host had when it was captured.
        for (std::size_t at = 0; isCapturing && at < arguments.size(); ++at)
            if (arguments[at].isTensor() && arguments[at].toTensor().defined() &&
                arguments[at].toTensor().is_cpu() &&
                !arguments[at].toTensor().unsafeGetTensorImpl()->is_wrapped_number())
                call.arguments[at] = arguments[at].toTensor().clone();
        if (cpuForm_)
            computation.compute = [=] { storeAll(results(call), call.outputs); };
        return std::move(computation).enqueue(stream);
    }

    Values found;
    if (cpuForm_)
        computation.compute = [&] { found = results(call); };
    const bool isKnown = computation.run();
    unobserved.reset();
    for (std::size_t at = 0; at < std::min(found.size(), outputs.size()); ++at) {
        if (!outputs[at].isTensor())
            firstOutput[static_cast<std::ptrdiff_t>(at)] = outputs[at].isList() ? outputs[at] : found[at];
        else if (const at::Tensor& output = outputs[at].toTensor();
                 output.defined() && !output.is_nested() && found[at].toTensor().defined() &&
                 output.sizes() != found[at].toTensor().sizes())
            output.resize_(found[at].toTensor().sizes());
    }
    unobserved.emplace();
    computation = describe(arguments, outputs);
    computation.compute = [&] { storeAll(found, aliased(outputs)); };
    if (!found.empty())
        computation.run();
    unobserved.reset();
    if (!isKnown)
        fusescope_gpu_read_unknown();
}

void CudaOp::runOnCpuAlone(c10::DeviceIndex device, Values& stack) const {
    const c10::FunctionSchema& schema = op_.schema();
    const Values arguments(stack.end() - std::ssize(schema.arguments()), stack.end());
    stack.resize(stack.size() - arguments.size());
    // The CPU's kernel may resize an `out=` tensor, which it cannot do to an alias.
    const auto resultsOf = [this](Values given) {
        for (std::size_t at = 0; at < given.size(); ++at)
            if (op_.schema().arguments()[at].is_out())
                given[at] = given[at].toTensor().clone();
        return cpuForm_({op_.schema(), std::move(given), {}}, false);
    };
    Values results;
    {
        const Unobserved unobserved;
        Values given = aliased(arguments);
        if (describe(arguments, {}).touchesLargeTensor())
            for (c10::IValue& value : given)
                value = mapTensors(value, [](const at::Tensor& tensor) { return tensor.to(at::kMeta); });
        results = resultsOf(std::move(given));
    }
    Values outputs;
    const auto firstOut =
        std::ranges::find_if(schema.arguments(), &c10::Argument::is_out) - schema.arguments().begin();
    for (std::size_t at = 0; at < results.size(); ++at) {
        const at::Tensor& result = results[at].toTensor();
        if (firstOut == std::ssize(arguments))
            outputs.emplace_back(at::empty_strided(result.sizes(), result.strides(),
                                                   result.options().device(c10::kCUDA, device)));
        else if (const at::Tensor& out = outputs.emplace_back(arguments[firstOut + at]).toTensor();
                 out.sizes() != result.sizes())
            out.resize_(result.sizes());
    }
    stack.insert(stack.end(), outputs.begin(), outputs.end());

    void* const stream = currentStream(device);
    if (!libraryCall_.empty())
        fusescope_gpu_call_library(stream, libraryCall_.c_str());
    const Unobserved unobserved;
    Computation computation = describe(arguments, outputs);
    computation.compute = [=, isReplayed = fusescope_gpu_is_capturing(stream), from = aliased(arguments),
                           to = aliased(outputs)] { storeAll(isReplayed ? resultsOf(from) : results, to); };
    std::move(computation).enqueue(stream);
}

} // namespace fusescope::virtual_gpu
