#include "app/capture/worker.h"

#include "app/capture/machine_report.h"
#include "capture/protocol/protocol.h"
#include "core/codegen/host_kernel.h"
#include "core/optimizer/capture.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/timer.h"
#include "core/profiler/host/recorder.h"
#include "core/run/needs_cpu.h"
#include "core/support/text.h"
#include "sessions/session.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <chrono>
#include <csignal>
#include <dlfcn.h>
#include <fcntl.h>
#include <iostream>
#include <mutex>
#include <unistd.h>

namespace fusescope::app {
namespace {

using nlohmann::json;

int replies = STDOUT_FILENO;

void writeAll(std::string_view text) {
    for (ssize_t written = 0; !text.empty() && written >= 0;
         text.remove_prefix(std::max<ssize_t>(written, 0)))
        written = write(replies, text.data(), text.size());
}

void send(const json& message) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    writeAll(capture::protocol::toLine(message));
}

void reportRunningNode(int signal) {
    constexpr std::string_view lead = "{\"running_node\":";
    std::array<char, 40> line{};
    char* end = std::to_chars(std::ranges::copy(lead, line.data()).out, line.end() - 2,
                              profiler::HostRecorder::runningNode())
                    .ptr;
    *end++ = '}';
    *end++ = '\n';
    writeAll({line.data(), end});
    raise(signal);
}

void prepareProcess() {
    // A model may print, so the real standard output is kept for replies alone.
    replies = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    static std::array<char, 1 << 16> spareStack; // For when the crash is a stack overflow.
    const stack_t stack{.ss_sp = spareStack.data(), .ss_size = spareStack.size()};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = reportRunningNode;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_ONSTACK);
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTERM})
        sigaction(signal, &action, nullptr);
}

std::string specOf(const json& request) {
    return request.at("inputs").at("text");
}

json toJson(const optimizer::Verdict& verdict) {
    std::vector<std::string> ways;
    const auto groups = codegen::HostKernel::counts();
    if (groups.compiled > 0)
        ways.push_back(plural(groups.compiled, "group") + " run from CUDA source compiled for the CPU");
    if (groups.failed > 0)
        ways.push_back(plural(groups.failed, "group") + " fused in NNC's CPU evaluator");
    return {{"mismatches", verdict.mismatches},
            {"warnings", verdict.warnings},
            {"proven", verdict.callsProven},
            {"ways", ways},
            {"largest_error", verdict.largestError}};
}

class Worker {
public:
    json answer(const json& request) {
        const std::string name = request.at("request");
        if (name == "open")
            return open(request);
        if (name == "machine")
            return {{"reply", describeMachine()}};
        if (name == "time" || name == "verify" || name == "recheck" || name == "error")
            return unrecorded(name, request);
        if (!capture_)
            throw UserError("No model is open.");
        if (name == "describe") {
            const auto chosen = capture_->chooseInputs();
            return {{"reply", {{"inputs", chosen.spec}, {"reason", chosen.reason}}}};
        }
        if (name == "call")
            return call(specOf(request), request.value("most", 1), request.value("in_full_every", 1));
        if (name == "check")
            capture_->check(specOf(request));
        else if (name == "finish")
            capture_->finish();
        else
            throw UserError("Unknown request: " + name);
        return {{"reply", json::object()}};
    }

private:
    json open(const json& request) {
        const std::string role = request.value("role", "record");
        run::Settings settings = request.at("settings");
        if (role == "time") {
            timer_.emplace(settings);
            return {{"reply", json::object()}};
        }
        const bool checks = role == "check";
        settings.recordOps = settings.recordOps && !checks;
        const std::string output = request.at("output");
        const auto progress = [](const std::string& text) { send({{"progress", text}}); };
        commit_ = [this, output](const run::Run& run) {
            uncommitted_ = holdsCommits_ ? &run : nullptr;
            if (output.empty() || holdsCommits_)
                return;
            if (!writer_)
                writer_.emplace(output);
            writer_->commit(run);
            error_ = run.error;
        };
        capture_.emplace(settings, optimizer::Capture::Listener{progress, commit_},
                         checks ? optimizer::Capture::Purpose::Check : optimizer::Capture::Purpose::Record);
        return {{"reply", json::object()}};
    }

    /// Calls until one is not steady, for at most a tenth of a second, which is all that a crash can then
    /// lose.
    json call(const std::string& inputs, int most, int inFullEvery) {
        const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
        const auto isSettled = [](const run::Call& each) { return !each.profiled && !each.optimized; };
        holdsCommits_ = most > 1;
        const run::Call* last = &capture_->call(inputs, inFullEvery);
        int made = 1;
        for (; made < most && last->error.empty() && isSettled(*last) &&
               std::chrono::steady_clock::now() < until;
             ++made)
            last = &capture_->call(inputs, inFullEvery);
        holdsCommits_ = false;
        if (uncommitted_ != nullptr)
            commit_(*uncommitted_);
        if (!last->error.empty())
            return {{"error", error_}, {"kind", "model"}};
        return {
            {"reply", {{"settled", isSettled(*last)}, {"duration_ns", last->durationNs()}, {"made", made}}}};
    }

    json unrecorded(const std::string& name, const json& request) try {
        // Nsight Compute reads counters from here on.
        if (void* start =
                request.value("counted", false) ? dlsym(RTLD_DEFAULT, "cudaProfilerStart") : nullptr)
            reinterpret_cast<int (*)()>(start)();
        if (name == "time")
            return {{"reply",
                     {{"times_ns",
                       timer_.value().time(specOf(request), request.at("calls"), request.at("settled"))}}}};
        if (name == "recheck") {
            holdsCommits_ = true; // The session is finished.
            return {{"reply", {{"proven", capture_.value().recheck()}}}};
        }
        const std::vector<std::string> calls = capture::protocol::callsFromJson(request.at("calls"));
        if (name == "error")
            return {{"reply", toJson(capture_.value().measureError(calls))}};
        return {
            {"reply", toJson(capture_.value().verify({calls, request.at("skip"), request.at("unoptimized"),
                                                      request.at("expected"), request.at("save_to")}))}};
    } catch (const UserError&) {
        throw;
    } catch (const std::exception& error) {
        return {{"error", "The model raised " + optimizer::errorText(error)}, {"kind", "model"}};
    }

    std::optional<optimizer::Timer> timer_;
    std::optional<sessions::SessionWriter> writer_;
    std::optional<optimizer::Capture> capture_;
    std::function<void(const run::Run&)> commit_;
    bool holdsCommits_ = false;
    const run::Run* uncommitted_ = nullptr;
    std::string error_;
};

} // namespace

int serve() {
    prepareProcess();
    Worker worker;
    for (std::string line; std::getline(std::cin, line);) {
        try {
            send(worker.answer(json::parse(line)));
        } catch (const run::NeedsCpu& why) {
            send({{"error", why.what()}, {"kind", "needs-cpu"}});
        } catch (const std::exception& error) {
            send({{"error", error.what()}, {"kind", "user"}});
        }
    }
    // Everything is committed. Tearing LibTorch down is slow, and a fork may still be running.
    std::cout.flush();
    std::_Exit(0);
}

} // namespace fusescope::app
