#include "capture/local/worker.h"

#include "capture/local/machine_code.h"
#include "capture/local/virtual_gpu.h"
#include "capture/protocol/protocol.h"
#include "core/run/needs_cpu.h"
#include "core/run/python_recipe.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

#include <csignal>
#include <cstring>

namespace fusescope::capture {
namespace {

using namespace std::chrono_literals;
using Clock = ChildProcess::Clock;
using Json = nlohmann::json;
using run::Outcome;

/// `scratch` is the folder for what the worker compiles, and for the GPU's modules if it has a folder
/// "modules".
std::map<std::string, std::string> environmentFor(const Job& job, const TorchPackage& torch,
                                                  const std::filesystem::path& scratch) {
    const std::string modules = std::filesystem::exists(scratch / "modules") ? scratch / "modules" : "";
    if (usesCompile(job))
        return {{"TORCHINDUCTOR_CACHE_DIR", scratch / "inductor"},
                {"TRITON_CACHE_DIR", scratch / "triton"},
                {"FUSESCOPE_MODULES", modules},
                {"KINETO_LOG_LEVEL", "6"},
                {"PYTHONUNBUFFERED", "1"}};
    std::vector<std::string> folders;
    for (const std::filesystem::path& folder : torch.libraryFolders())
        folders.push_back(folder.string());
    if (const std::string inherited = environmentVariable("LD_LIBRARY_PATH"); !inherited.empty())
        folders.push_back(inherited);
    return {{"LD_LIBRARY_PATH", join(folders, ":")},
            {"FUSESCOPE_MODULES", modules},
            {"FUSESCOPE_NVDISASM", findDisassembler(torch)}};
}

ChildProcess start(const Job& job, const WorkerProgram& program, const std::filesystem::path& scratch,
                   std::function<void(std::string_view)> printed) {
    std::vector<std::string> command = job.commandPrefix;
    command.push_back(program.path);
    command.insert(command.end(), program.arguments.begin(), program.arguments.end());
    std::map<std::string, std::string> environment = environmentFor(job, program.torch, scratch);
    if (const std::optional<VirtualGpu> gpu = virtualGpuFor(job.request.settings, program.torch)) {
        addVirtualGpu(*gpu, scratch, environment);
        // TorchScript's worker writes the session itself, beside the user's files, and runs no Python.
        if (gpu->noValues && usesCompile(job))
            command = withWritesDiscarded(command, scratch);
    }
    return {command, environment, std::move(printed)};
}

} // namespace

Worker::Worker(const Job& job)
    : job_(job),
      program_(usesCompile(job)
                   ? findPythonWorker()
                   : findOrBuildWorker([&](const std::string& text) { job.report(text); }, job.cancel)),
      process_(start(job, program_, job.scratch.empty() ? caches_ / "" : job.scratch,
                     [this](std::string_view text) { onPrinted(text); })) {}

void Worker::workFor(const Job& job) {
    job_.request = job.request;
    job_.callbacks = job.callbacks;
}

void Worker::onPrinted(std::string_view text) {
    constexpr std::size_t kept = 600;
    lastPrinted_ += text;
    lastPrinted_.erase(0, lastPrinted_.size() - std::min(lastPrinted_.size(), kept));
    job_.print(text);
}

Json Worker::receive(const std::string& line) {
    Json message = Json::parse(line, nullptr, false);
    if (!message.is_object())
        onPrinted(line + '\n');
    else if (message.contains("progress"))
        job_.report(message.value("progress", ""));
    else if (message.contains("graph") && onGraph)
        onGraph();
    else if (message.contains("running_node"))
        runningNode_ = message.value("running_node", 0);
    return message;
}

void Worker::open(const char* role, const std::filesystem::path& output) {
    job_.report("Loading " + job_.request.settings.target.title());
    const run::PythonRecipe recipe(job_.request.settings, run::jitNamesOf(program_.torch.version));
    ask({{"request", "open"},
         {"role", role},
         {"settings", run::withVariantsOptions(job_.request.settings)},
         {"compiler", recipe.compiler},
         {"needs_gpu", recipe.needsGpu},
         {"recipe", recipe.parts()},
         {"verifies", job_.request.verify != false},
         {"output", (output.empty() && usesCompile(job_) ? caches_ / "" : output).string()}});
}

Json Worker::ask(const Json& request) {
    protocol::requireValidText(request);
    stopIfDue();
    lastPrinted_.clear();
    process_.write(protocol::toLine(request));
    for (;; stopIfDue()) {
        const auto line = process_.readLine(Clock::now() + 20ms);
        if (!line && process_.exit()) {
            refuseIfMisfit();
            throw CaptureEnded(Outcome::Crashed, describeExit());
        }
        hasSpoken_ = hasSpoken_ || line;
        const Json message = line ? receive(*line) : Json();
        if (message.contains("reply"))
            return message["reply"];
        if (message.contains("error") && message.value("kind", "") == "model")
            throw CaptureEnded(Outcome::Raised, message.value("error", ""));
        if (message.contains("error") && message.value("kind", "") == "needs-cpu")
            throw run::NeedsCpu(message.value("error", ""));
        if (message.contains("error") && message.value("kind", "") == "too-large")
            throw run::TooLargeToCompute(message.value("error", ""));
        if (message.contains("error"))
            throw UserError(message.value("error", ""));
    }
}

void Worker::stopIfDue() {
    const bool cancelled = job_.cancel;
    const double timeoutSeconds = job_.request.timeoutSeconds;
    const std::chrono::duration<double> elapsed = Clock::now() - job_.started;
    if (!cancelled && (timeoutSeconds <= 0 || elapsed.count() < timeoutSeconds))
        return;
    process_.terminate();
    close();
    if (cancelled)
        throw CaptureEnded(Outcome::Cancelled, "The capture was cancelled.");
    throw CaptureEnded(Outcome::TimedOut, concat("The capture timed out after ", timeoutSeconds, " s."));
}

void Worker::close(std::chrono::seconds longest) {
    process_.closeInput();
    const auto deadline = Clock::now() + longest;
    while (const auto line = process_.readLine(deadline))
        receive(*line);
}

void Worker::refuseIfMisfit() const {
    const bool loaderFailed = contains(lastPrinted_, "error while loading shared libraries") ||
                              contains(lastPrinted_, "symbol lookup error") ||
                              contains(lastPrinted_, "not found (required by");
    if (loaderFailed && !hasSpoken_)
        throw UserError(
            concat("Capture cannot start on ", program_.torch.label(),
                   ". If `import torch` works there, run `fusescope build-capture`; if not, install "
                   "PyTorch again. The cause: ",
                   trim(lastPrinted_)));
}

std::string Worker::describeExit() const {
    const ChildProcess::Exit exit = process_.exit().value_or(ChildProcess::Exit{});
    if (exit.signal == SIGKILL)
        return "The model's process was killed, most likely because memory ran out. Try smaller inputs.";
    const std::string cause =
        exit.signal != 0 ? concat("crashed: ", ::strsignal(exit.signal), " (signal ", exit.signal, ").")
                         : concat("ended early, with exit status ", exit.status, '.');
    const std::string_view printed = trim(lastPrinted_);
    return concat("The model's process ", cause, printed.empty() ? "" : " It last printed:\n", printed);
}

} // namespace fusescope::capture
