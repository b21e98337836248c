#include "sessions/worker.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/installation.h"
#include "sessions/protocol.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>

namespace fusescope::sessions {
namespace {

using namespace std::chrono_literals;
using Clock = ChildProcess::Clock;
using Json = nlohmann::json;
using profiler::Outcome;

std::vector<std::string> workerCommand() {
    const std::filesystem::path path = workerPath();
    if (::access(path.c_str(), X_OK) != 0)
        throw UserError(concat("Opening a model needs ", path.string(),
                               ", which is missing. A build without it still "
                               "opens sessions and traces; for models, build with -DFUSESCOPE_CAPTURE=ON."));
    return {path.string()};
}

std::map<std::string, std::string> workerEnvironment() {
    std::vector<std::string> folders;
    for (const std::filesystem::path& folder : torchLibraryFolders())
        folders.push_back(folder.string());
    if (const char* inherited = std::getenv("LD_LIBRARY_PATH"); inherited && *inherited)
        folders.emplace_back(inherited);
    return {{"LD_LIBRARY_PATH", join(folders, ":")}};
}

} // namespace

Worker::Worker(const Job& job)
    : timeoutSeconds_(job.request.timeoutSeconds), callbacks_(job.callbacks), cancel_(job.cancel),
      process_([this] {
          auto command = workerCommand(); // First: without a worker, a missing PyTorch is beside the point.
          return ChildProcess(std::move(command), workerEnvironment(),
                              [this](std::string_view text) { onPrinted(text); });
      }()),
      started_(job.started) {}

void Worker::onPrinted(std::string_view text) {
    constexpr std::size_t kept = 600;
    lastPrinted_ += text;
    lastPrinted_.erase(0, lastPrinted_.size() - std::min(lastPrinted_.size(), kept));
    if (callbacks_.printed)
        callbacks_.printed(text);
    else
        std::cerr << text << std::flush;
}

Json Worker::receive(const std::string& line) {
    Json message = Json::parse(line, nullptr, false);
    if (!message.is_object())
        onPrinted(line + '\n');
    else if (message.contains("progress") && callbacks_.progress)
        callbacks_.progress(message.value("progress", ""));
    else if (message.contains("running_node"))
        runningNode_ = message.value("running_node", 0);
    return message;
}

Json Worker::ask(const Json& request) {
    const std::string text = protocol::toLine(request);
    if (Json::parse(text) != request)
        throw UserError(
            "A path or an input spec is not valid UTF-8. Rename the file, or type the spec again.");
    stopIfDue();
    lastPrinted_.clear();
    process_.write(text);
    for (;; stopIfDue()) {
        const auto line = process_.readLine(Clock::now() + 20ms);
        if (!line && process_.exit())
            throw CaptureEnded(Outcome::Crashed, describeExit());
        const Json message = line ? receive(*line) : Json();
        if (message.contains("reply"))
            return message["reply"];
        if (message.contains("error") && message.value("kind", "") == "model")
            throw CaptureEnded(Outcome::Raised, message.value("error", ""));
        if (message.contains("error"))
            throw UserError(message.value("error", ""));
    }
}

void Worker::stopIfDue() {
    const bool cancelled = cancel_;
    const std::chrono::duration<double> elapsed = Clock::now() - started_;
    if (!cancelled && (timeoutSeconds_ <= 0 || elapsed.count() < timeoutSeconds_))
        return;
    process_.terminate();
    awaitExit();
    if (cancelled)
        throw CaptureEnded(Outcome::Cancelled, "The capture was cancelled.");
    throw CaptureEnded(Outcome::TimedOut, concat("The capture timed out after ", timeoutSeconds_, " s."));
}

void Worker::awaitExit() {
    const auto deadline = Clock::now() + 2s;
    while (const auto line = process_.readLine(deadline))
        receive(*line);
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

} // namespace fusescope::sessions
