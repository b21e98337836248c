#include "capture/remote/remote.h"

#include "capture/protocol/protocol.h"
#include "capture/remote/connection.h"
#include "capture/remote/request.h"
#include "core/support/error.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/file_kind.h"
#include "importers/output.h"

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;
using namespace remote;
using namespace std::chrono_literals;
using run::Outcome;

/// How long a cancelled capture's session may take to come back.
constexpr auto afterCancelling = 15s;

struct CancelledEarly : std::exception {};

/// The paths of the request that are on this machine, each once.
std::vector<std::string> localInputs(run::Request request) {
    std::vector<std::string> paths;
    renameInputs(request, [&](const std::string& path) {
        if (!stampOf(path).empty() && std::ranges::count(paths, path) == 0)
            paths.push_back(path);
        return path;
    });
    return paths;
}

class Client : Channel::Listener {
public:
    explicit Client(const Job& job)
        : job_(job), request_(job.request),
          place_(request_.remote.empty() ? "the launcher's job" : request_.remote),
          offers_(localInputs(request_)), opening_(describeRequest()),
          connection_(request_, [this](std::string_view text) { onSaid(text); }),
          channel_(connection_, *this) {}

    CaptureResult run() {
        try {
            return converse();
        } catch (const CancelledEarly&) {
        } catch (const Dropped& dropped) {
            if (!connection_.wasInterrupted())
                throw UserError(connection_.explain(dropped));
        } catch (const Json::exception& error) {
            throw UserError(concat("Cannot understand the Fusescope of ", place_, ": ", error.what()));
        }
        return {Outcome::Cancelled, "The capture was cancelled.", false};
    }

private:
    Json describeRequest() const {
        // Only a launcher's job is taken to share files with this machine. On another host, a file of the
        // same name, size and time may still be another file.
        Json offers = Json::array();
        for (const std::string& path : offers_)
            offers.push_back(
                {{"path", path},
                 {"absolute", fs::absolute(path).string()},
                 {"name",
                  (fs::is_directory(path) ? fs::canonical(path) : fs::path(path)).filename().string()},
                 {"folder", fs::is_directory(path)},
                 {"stamp", request_.remote.empty() ? stampOf(path) : ""}});
        Json message{{"request", toJson(request_)},
                     {"offers", offers},
                     {"graph", job_.callbacks.graphSaved != nullptr},
                     {"replaces", fs::exists(request_.output)}};
        protocol::requireValidText(message);
        return message;
    }

    CaptureResult converse() {
        while (!connection_.isAnswered())
            pump();
        channel_.send(opening_);
        while (!wanted_)
            pump();
        for (const std::size_t offer : *wanted_)
            for (const fs::path& file : filesAt(offers_.at(offer)))
                channel_.sendFile({{"offer", offer}, {"name", file.filename().string()}}, file);
        channel_.send({{"start", true}});
        started_ = true;
        while (!result_)
            pump();
        if (result_->written) {
            importers::requireKind(job_.partial, importers::FileKind::Session);
            keepSavedIo();
        }
        return *result_;
    }

    void pump() {
        if (job_.cancel && started_ && !cancelled_) {
            cancelled_ = Clock::now();
            channel_.send({{"cancel", true}});
        }
        if (cancelled_ && Clock::now() - *cancelled_ > afterCancelling)
            throw UserError(concat("The capture was cancelled, and its session did not come back from ",
                                   place_, " within ", afterCancelling.count(), " s. Nothing was written."));
        channel_.pump();
    }

    void keepSavedIo() const {
        for (const fs::path& file : filesAt(folder_ / "io")) {
            std::error_code ignored;
            fs::create_directories(request_.saveIo, ignored);
            importers::writeAtomically(
                {request_.saveIo / file.filename(), importers::OutputKind::Array},
                [&](std::ostream& out) { out << std::ifstream(file, std::ios::binary).rdbuf(); });
        }
    }

    /// A window has no terminal to show that a job is queued, so there it is also the progress.
    void onSaid(std::string_view text) const {
        job_.print(text);
        if (!connection_.isAnswered() && !job_.callbacks.printed && !trim(text).empty())
            job_.report(std::string(split(trim(text), '\n').back()));
    }

    void onStrayLine(const std::string& line) override { connection_.noteSaid(line + '\n'); }

    void onMessage(const Json& message) override {
        if (message.contains("hello")) {
            greet(message.at("hello"));
        } else if (message.contains("wanted")) {
            wanted_ = message.at("wanted").get<std::vector<std::size_t>>();
        } else if (message.contains("progress")) {
            job_.report(
                concat(request_.remote, request_.remote.empty() ? "" : ": ", message.value("progress", "")));
        } else if (message.contains("printed")) {
            job_.print(message.value("printed", ""));
        } else if (message.contains("inferred") && job_.callbacks.inputsInferred) {
            job_.callbacks.inputsInferred(message.at("inferred"), message.at("reason"));
        } else if (message.contains("outcome")) {
            result_ = {message.at("outcome"), message.at("why"), message.at("written")};
        } else if (message.contains("refused")) {
            throw UserError(concat(
                request_.remote.empty() ? "" : "On " + place_ + ": ", message.value("refused", ""),
                isModelRemote(request_) ? "\nThe model is not on this machine, so it was looked for there."
                                        : ""));
        }
    }

    void greet(const std::string& theirs) {
        if (connection_.isAnswered())
            throw UserError(
                "The launcher started more than one Fusescope. Ask it for one task, as in srun -n1.");
        connection_.noteAnswered();
        if (theirs != dialect())
            throw UserError(concat("This is Fusescope ", dialect(), ", but ", place_, " has ", theirs,
                                   ". Install the same version on both."));
    }

    fs::path placeFor(const Json& label) override {
        if (label == "session")
            return job_.partial;
        if (label == "graph")
            return folder_ / "graph.fscope";
        if (request_.saveIo.empty())
            throw UserError("The other Fusescope sent a file that was not asked for.");
        fs::create_directory(folder_ / "io");
        return folder_ / "io" / plainName(label.at("name"));
    }

    void onFile(const Json& label) override {
        if (label == "graph" && job_.callbacks.graphSaved)
            job_.callbacks.graphSaved(folder_ / "graph.fscope");
    }

    void onProgress(const Json& label, std::int64_t done, std::int64_t size) override {
        const std::string name =
            label.is_string() ? "the " + label.get<std::string>() : label.value("name", "");
        job_.report(concat(started_ ? "Fetching " : "Sending ", name, started_ ? " from " : " to ", place_,
                           ": ", formatBytes(done), " of ", formatBytes(size)));
    }

    void onWait() override {
        if (job_.cancel && !started_)
            throw CancelledEarly();
    }

    const Job& job_;
    const run::Request& request_;
    const std::string place_;
    const std::vector<std::string> offers_;
    const Json opening_;
    TemporaryFolder folder_;
    Connection connection_;
    Channel channel_;
    std::optional<std::vector<std::size_t>> wanted_;
    bool started_ = false;
    std::optional<Clock::time_point> cancelled_;
    std::optional<CaptureResult> result_;
};

} // namespace

bool isModelRemote(const run::Request& request) {
    std::error_code ignored;
    return !request.remote.empty() && !fs::exists(request.settings.target.path, ignored);
}

void checkDestination(const run::Request& request) {
    if (request.remote.starts_with('-') || request.remote.find_first_of(" \t\r\n") != std::string::npos)
        throw UserError(concat("Expected a host such as gpu1, me@gpu1 or ssh://me@gpu1:2222, not '",
                               request.remote, "'. Options for ssh go in ~/.ssh/config or FUSESCOPE_SSH."));
    if (!request.remoteFusescope.empty() && request.remote.empty() && request.launcher.empty())
        throw UserError("--remote-fusescope needs --remote or --launcher.");
}

CaptureResult captureElsewhere(const Job& job) {
    const run::Request& request = job.request;
    job.report(request.remote.empty() ? "Waiting for " + request.launcher
                                      : "Connecting to " + request.remote);
    // This clears the command's line of progress, which ssh's questions would run into.
    if (job.callbacks.printed && !request.remote.empty())
        job.callbacks.printed(concat("Connecting to ", request.remote, ".\n"));
    return Client(job).run();
}

} // namespace fusescope::capture
