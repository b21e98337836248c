// Speaks the worker's protocol without PyTorch. The --method names how it behaves, and each request is
// appended to requests.log.
#include "capture/protocol/protocol.h"
#include "sessions/session.h"
#include "tests/sessions/sample_run.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

using namespace fusescope;
using Json = nlohmann::json;

namespace {

void sayRunningNode(int signal) {
    constexpr std::string_view line = "{\"running_node\":3}\n";
    [[maybe_unused]] const auto written = ::write(STDOUT_FILENO, line.data(), line.size());
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

/// With a child that holds its pipes open, as a data loader's would.
[[noreturn]] void hang() {
    if (const pid_t child = ::fork(); child > 0) {
        std::ofstream("pids.new") << ::getpid() << ' ' << child;
        std::rename("pids.new", "pids");
    }
    ::sleep(120);
    ::_exit(0);
}

class ScriptedWorker {
public:
    Json answer(const Json& request) {
        const std::string name = request["request"];
        if (name == "open")
            return open(request);
        if (name == "describe" && behaviour_ == "cannot-infer")
            return {{"error", "x needs a spec"}, {"kind", "user"}};
        if (name == "describe")
            return {{"reply", {{"inputs", "f32[2,4]"}, {"reason", "a reason"}}}};
        if (name == "check" && request["inputs"]["text"] == "'wrong'")
            return {{"error", "x is Tensor"}, {"kind", "user"}};
        if (name == "call")
            return call();
        if ((name == "verify" || name == "recheck") && behaviour_ == "crash-checking")
            std::abort();
        if (name == "recheck")
            return {{"reply", {{"proven", behaviour_ == "agrees" ? 1 : 0}}}};
        if (name == "verify")
            return {{"reply",
                     {{"mismatches", Json::array()},
                      {"warnings", Json::array()},
                      {"proven", 1},
                      {"ways", Json::array()}}}};
        if (name == "finish" && run_.outcome == run::Outcome::Running) {
            run_.outcome = run::Outcome::Completed;
            writer_->commit(run_);
        }
        return {{"reply", Json::object()}};
    }

private:
    Json open(const Json& request) {
        behaviour_ = request["settings"]["method"];
        if (behaviour_ == "crash-loading")
            std::abort();
        if (behaviour_ == "hang-loading")
            hang();
        if (request["output"].get<std::string>().empty())
            return {{"reply", Json::object()}};
        // A real capture has no notes. Tests that want the sample's name no behaviour.
        if (!behaviour_.empty())
            run_.notes = {};
        const char* libraries = std::getenv("LD_LIBRARY_PATH");
        run_.environment["library_path"] = libraries ? libraries : "";
        run_.outcome = run::Outcome::Running;
        writer_ = std::make_unique<sessions::SessionWriter>(request["output"].get<std::string>());
        writer_->commit(run_);
        return {{"reply", Json::object()}};
    }

    Json call() {
        if (behaviour_ == "raise") {
            run_.outcome = run::Outcome::Raised;
            run_.error = "shapes differ";
            if (writer_)
                writer_->commit(run_);
            return {{"error", run_.error}, {"kind", "model"}};
        }
        if (behaviour_ == "crash" || behaviour_ == "out-of-memory")
            std::raise(behaviour_ == "crash" ? SIGSEGV : SIGKILL);
        if (behaviour_ == "exit")
            ::_exit(0);
        if (behaviour_ == "deaf")
            std::signal(SIGTERM, SIG_IGN);
        if (behaviour_ == "hang" || behaviour_ == "deaf")
            hang();
        if (behaviour_ == "chatty") {
            std::cerr << std::string(300'000, '.');
            std::cout << "not JSON\n{\"progress\":\"a pass\"}\n";
        }
        const bool settled = ++calls_ >= 3 && behaviour_ != "restless";
        return {
            {"reply", {{"settled", settled}, {"duration_ns", behaviour_ == "slow" ? 5'000'000'000 : 1000}}}};
    }

    run::Run run_ = testing::sampleRun();
    std::unique_ptr<sessions::SessionWriter> writer_;
    std::string behaviour_;
    int calls_ = 0;
};

} // namespace

int main() {
    std::signal(SIGSEGV, sayRunningNode);
    std::signal(SIGTERM, sayRunningNode);
    ScriptedWorker worker;
    for (std::string line; std::getline(std::cin, line);) {
        std::ofstream("requests.log", std::ios::app) << line << '\n';
        const Json request = Json::parse(line);
        std::cout << capture::protocol::toLine(worker.answer(request)) << std::flush;
    }
}
