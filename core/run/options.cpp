#include "core/run/options.h"

#include "core/inputs/spec.h"
#include "core/run/gpu_models.h"
#include "core/run/overrides.h"
#include "core/run/strategy.h"
#include "core/run/variant.h"
#include "core/support/reading.h"

namespace fusescope::run {
namespace {

using Values = Option::Values;

template <class AnyRequest, class Field>
auto& fieldOf(AnyRequest& request, Field Request::*member) {
    return request.*member;
}

template <class AnyRequest, class Field>
auto& fieldOf(AnyRequest& request, Field Settings::*member) {
    return request.settings.*member;
}

struct AsTyped {
    std::string operator()(const std::filesystem::path& path) const { return path; }
    std::string operator()(const std::string& text) const { return text; }
    std::string operator()(std::optional<int> number) const { return concat(number.value_or(0)); }
    template <class Number>
    requires std::is_arithmetic_v<Number> std::string operator()(Number number) const {
        return concat(number);
    }
};

template <class Member, class Read, class Print = AsTyped>
Option valued(const char* flag, std::string hint, std::string help, Member member, Read read,
              Print print = {}) {
    static const Request defaults;
    return {flag, std::move(hint), std::move(help),
            [=](Request& request, const Values& values) {
                fieldOf(request, member) = fieldOf(defaults, member);
                for (const std::string& value : values)
                    fieldOf(request, member) = read(value);
            },
            [=](const Request& request) {
                const auto& field = fieldOf(request, member);
                return field == fieldOf(defaults, member) ? Values() : Values{print(field)};
            }};
}

template <class Member>
Option choice(const char* flag, const char* choices, const char* help, Member member) {
    return valued(flag, choices, help, member,
                  [=](const std::string& given) { return readChoice(given, choices); });
}

template <class Member, class Number>
Option number(const char* flag, const char* hint, const char* help, Member member, Number low, Number high) {
    return valued(flag, hint, help, member,
                  [=](const std::string& given) { return readNumber(given, low, high); });
}

/// Two switches may share a field, one for each of its values.
template <class Member>
Option toggle(const char* flag, const char* help, Member member, bool to = true) {
    return {flag, "", help,
            [=](Request& request, const Values& values) {
                const Request defaults;
                if (auto& field = fieldOf(request, member); !values.empty())
                    field = to;
                else if (field == to)
                    field = fieldOf(defaults, member);
            },
            [=](const Request& request) { return Values(fieldOf(request, member) == to ? 1 : 0); }};
}

template <class Member, class Check>
Option repeated(const char* flag, const char* hint, const char* help, Member member, Check check) {
    return {flag,
            hint,
            help,
            [=](Request& request, const Values& values) {
                std::ranges::for_each(values, check);
                fieldOf(request, member) = values;
            },
            [=](const Request& request) { return fieldOf(request, member); },
            true};
}

Option onlyFor(Frontend frontend, Option option) {
    option.frontend = frontend;
    return option;
}

bool isNumbered(std::string_view text, std::string_view prefix) {
    return text.starts_with(prefix) && text.size() > prefix.size() && text.size() <= prefix.size() + 3 &&
           text.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
}

std::string readDevice(const std::string& given) {
    std::string device = lowerCase(given);
    if (device != "auto" && device != "cuda" && device != "preview" && device != "cpu" &&
        !isNumbered(device, "cuda:"))
        throw UserError(concat("Expected auto, cuda, cuda:N, preview or cpu, not '", given, "'."));
    return device;
}

std::string readArchitecture(const std::string& given) {
    std::string digits = lowerCase(given);
    std::erase_if(digits, [](char letter) { return letter == '.' || letter == '_'; });
    digits.erase(0, digits.starts_with("sm") ? 2 : 0);
    const bool hasSuffix = digits.ends_with('a') || digits.ends_with('f');
    if (!isNumbered(digits.substr(0, digits.size() - (hasSuffix ? 1 : 0)), ""))
        throw UserError(concat("Expected a GPU architecture such as sm_90, not '", given, "'."));
    return "sm_" + digits;
}

std::string readChanges(const std::string& given) {
    const Variant variant(readText(given));
    if (!variant.compiler().empty() || variant.has("cuda-graph"))
        throw UserError(concat("Only `compare` can run ", given,
                               ". --frontend, --mode and --backend choose a capture's compiler."));
    return variant.changesInWords();
}

std::string helpOnVariants() {
    std::vector<std::string_view> names;
    for (const Compiler& compiler : allCompilers())
        names.push_back(compiler.name.ends_with(':') ? "backend:NAME" : compiler.name);
    for (const Change& change : allChanges())
        names.push_back(change.name);
    return concat("Of ", join(names, ", "), ". They combine, as in frozen+fp16");
}

std::string namesOfGpus() {
    std::vector<std::string_view> names;
    std::ranges::transform(gpuModels, std::back_inserter(names), &GpuModel::name);
    return join(names, ", ");
}

} // namespace

std::string helpOnGpus() {
    return concat("The GPU that preview stands for: ", namesOfGpus(), ". Default: h100");
}

std::string readGpu(const std::string& given) {
    // People write "A100 80GB", "RTX_4090" and "NVIDIA H100" too.
    const auto plain = [](std::string_view name) {
        std::string letters = lowerCase(name);
        std::erase_if(letters, [](unsigned char letter) { return std::isalnum(letter) == 0; });
        return letters.erase(0, letters.starts_with("nvidia") ? 6 : 0);
    };
    for (const GpuModel& model : gpuModels)
        if (plain(given) == plain(model.name) || plain(given) == plain(model.title))
            return std::string(model.name);
    throw UserError(concat("Expected one of ", namesOfGpus(), ", not '", given, "'."));
}

std::string deviceForPreviewOption(const std::string& device, std::string_view flag) {
    if (device != "auto" && device != "preview")
        throw UserError(concat(flag, " is for preview, and cannot go with --device ", device, '.'));
    return "preview";
}

std::span<const Option> captureOptions() {
    constexpr int most = 1'000'000'000;
    constexpr Frontend script = Frontend::TorchScript;
    constexpr Frontend compile = Frontend::Compile;
    static const std::vector<Option> options{
        valued("--variants", "A,B,...", helpOnVariants(), &Request::variants, parseVariants,
               [](const Values& names) { return join(names, ","); }),
        repeated("--inputs", "SPEC",
                 "One call's arguments, such as 'f32[8,128]'. Repeatable. Default: inferred",
                 &Request::inputs, inputs::parse),
        number("--runs", "N",
               "Calls for each --inputs. Default: until the plan settles, then enough to time it",
               &Request::runs, 0, most),
        toggle("--every-call", "Record every call in full. Default: after ten settled calls, only some",
               &Request::everyCall),
        valued("--device", "DEVICE", "auto (default), cuda[:N], preview (a virtual GPU) or cpu",
               &Settings::device, readDevice),
        valued("--gpu", "NAME", helpOnGpus(), &Settings::gpu, readGpu),
        toggle("--no-values", "Preview computes no large tensor, so that a model of any size runs",
               &Settings::noValues),
        valued("--method", "NAME", "The method to call. Default: forward", &Settings::method, readText),
        toggle("--backward", "Turn grad mode on, and run a backward pass after each call",
               &Settings::backward),
        choice("--frontend", "compile|script|trace",
               "torch.compile (default), or TorchScript's executor, for a Python model or a .pt2",
               &Settings::frontend),
        onlyFor(compile, choice("--mode", "default|reduce-overhead|max-autotune|max-autotune-no-cudagraphs",
                                "torch.compile's mode", &Settings::mode)),
        onlyFor(compile, choice("--dynamic", "auto|true|false",
                                "Symbolic sizes: once a size changes (default), from the start, or never",
                                &Settings::dynamic)),
        onlyFor(compile, toggle("--fullgraph", "Make a graph break an error", &Settings::fullGraph)),
        onlyFor(compile, valued("--backend", "NAME", "torch.compile's backend. Default: inductor",
                                &Settings::backend, readText)),
        onlyFor(
            compile,
            repeated("--set", "NAME=VALUE",
                     "One of PyTorch's settings, such as torch._dynamo.config.recompile_limit=32. Repeatable",
                     &Settings::config, readConfig)),
        onlyFor(script, valued("--strategy", "STEPS", "The fusion strategy. Default: static:2,dynamic:10",
                               &Settings::strategy, parseStrategy, printStrategy)),
        onlyFor(script, number("--profiled-runs", "N",
                               "Calls that are profiled before a plan is optimized. Default: 1",
                               &Settings::profiledRuns, 1, most)),
        onlyFor(script, choice("--executor", "profiling|bailout", "bailout is the design of PyTorch 1.5",
                               &Settings::executor)),
        valued("--apply", "CHANGES",
               "Run the model as a variant of `compare` would, such as frozen or fp16+channels-last",
               &Settings::variant, readChanges),
        repeated("--load-library", "PATH", "A library of custom operators. Repeatable", &Settings::libraries,
                 readText),
        toggle("--verify",
               "Check the results of every call, not only of those that differ, however long it takes",
               &Request::verify),
        toggle("--no-verify", "Do not check the results against an unoptimized run's", &Request::verify,
               false),
        toggle("--try-advice",
               "Run again with each setting that a finding advises, and say whether that helped",
               &Request::tryAdvice),
        toggle("--counters", "Have Nsight Compute read the hardware counters of the longest kernels",
               &Request::counters),
        valued("--expect", "FILE", "Compare the outputs with those saved in a .npy or .pt file, or a folder",
               &Request::expect, readText),
        valued("--save-io", "DIR", "Write the first call's inputs and outputs there as .npy files",
               &Request::saveIo, readText),
        onlyFor(script, toggle("--nodes-only", "Do not record the ops inside nodes, which costs less",
                               &Settings::recordOps, false)),
        valued("--arch", "sm_NN",
               "The architecture that PTX is built for, and of preview's GPU. Default: the GPU's",
               &Settings::architecture, readArchitecture),
        number("--seed", "N", "The seed of the inputs' values. Default: 0", &Settings::seed, std::uint64_t{0},
               UINT64_MAX),
        number("--timeout", "SECONDS", "End the capture after this long, keeping what it recorded",
               &Request::timeoutSeconds, 0.0, 1e9),
        valued("--remote", "HOST",
               "Capture there, over ssh. Files that are here are sent, and others looked for there",
               &Request::remote, readText),
        valued("--launcher", "COMMAND", "Start capture through a scheduler, such as 'srun -G1'",
               &Request::launcher, readText),
        valued("--remote-fusescope", "COMMAND", "How to start Fusescope on the host or in the job",
               &Request::remoteFusescope, readText),
    };
    return options;
}

const Option& captureOption(std::string_view flag) {
    return *std::ranges::find(captureOptions(), flag, &Option::flag);
}

void requireOptionsFit(const Request& request, Frontend frontend) {
    for (const Option& option : captureOptions())
        if (option.frontend != Frontend::None && option.frontend != frontend && !option.get(request).empty())
            throw UserError(concat(
                option.flag, option.frontend == Frontend::Compile
                                 ? " is for torch.compile, and this model runs on TorchScript's executor."
                                 : " is for TorchScript, and this model runs under torch.compile. Leave it "
                                   "out, or add --frontend script or trace."));
}

std::string commandLine(const Request& request) {
    const auto path = [](const std::string& text) {
        return shellQuote(text.starts_with('-') ? "./" + text : text);
    };
    const Target& model = request.settings.target;
    const std::string output = request.output.empty() ? model.stem() + ".fscope" : request.output.string();
    std::string line = concat("fusescope ", request.variants.empty() ? "capture " : "compare ",
                              path(model.text()), " -o ", path(output));
    for (const Option& option : captureOptions())
        for (const std::string& value : option.get(request))
            line += concat(' ', option.flag, option.hint.empty() ? "" : ' ' + shellQuote(value));
    return line;
}

} // namespace fusescope::run
