#include "capture/remote/remote.h"

#include "capture/remote/channel.h"
#include "capture/remote/request.h"
#include "core/support/error.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/output.h"
#include "sessions/session.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <mutex>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;
using namespace remote;
using namespace std::chrono_literals;

class StandardStreams : public Wire {
public:
    StandardStreams() {
        // A handler, because workers would inherit SIG_IGN.
        std::signal(SIGPIPE, [](int) {});
        ::fcntl(STDOUT_FILENO, F_SETFL, flags_ | O_NONBLOCK);
    }
    ~StandardStreams() override { ::fcntl(STDOUT_FILENO, F_SETFL, flags_); }

    std::size_t writeSome(std::string_view bytes) override {
        const auto written =
            isReady(STDOUT_FILENO, POLLOUT) ? ::write(STDOUT_FILENO, bytes.data(), bytes.size()) : 0;
        ended_ = ended_ || (written < 0 && errno != EAGAIN && errno != EINTR);
        return static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    }

    std::optional<std::string> readLine() override {
        while (unread_.find('\n') == std::string::npos) {
            if (ended_ || !isReady(STDIN_FILENO, POLLIN))
                return std::nullopt;
            std::array<char, 1 << 16> buffer;
            const auto size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
            ended_ = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
            unread_.append(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
        }
        std::string line = unread_.substr(0, unread_.find('\n'));
        unread_.erase(0, line.size() + 1);
        return line;
    }

    bool hasEnded() const override { return ended_; }

private:
    static bool isReady(int descriptor, short events) {
        pollfd stream{descriptor, events, 0};
        return ::poll(&stream, 1, 20) > 0;
    }

    const int flags_ = ::fcntl(STDOUT_FILENO, F_GETFL);
    std::string unread_;
    bool ended_ = false;
};

/// Where the client's files are on this machine, and the way back to what the user called them.
class Paths {
public:
    void add(const std::string& given, const std::string& here, const std::string& absolute) {
        here_[given] = here;
        given_[here] = given;
        absolute_[here] = absolute;
    }

    /// A path that the client did not have is this machine's, where no shell has read its tilde.
    std::string locate(const std::string& given) const {
        const char* home = std::getenv("HOME");
        return here_.contains(given)             ? here_.at(given)
               : given.starts_with("~/") && home ? home + given.substr(1)
                                                 : given;
    }

    std::string restore(std::string text) const {
        for (const auto& [here, given] : given_)
            for (std::size_t at = 0; (at = text.find(here, at)) != std::string::npos; at += given.size())
                text.replace(at, here.size(), given);
        return text;
    }

    void restore(run::Run& run) const {
        const auto rename = [this](const std::string& here) {
            return given_.contains(here) ? given_.at(here) : here;
        };
        for (run::CallId call = 1; call <= run.trace.calls.size() && !given_.empty(); ++call)
            run.trace.calls[call].inputs = renameInSpec(run.trace.calls[call].inputs, rename);
        for (Id warning = 1; warning <= run.warnings.size(); ++warning)
            run.warnings[warning] = restore(run.warnings[warning]);
        run::Setup& setup = run.setup;
        setup.modelPath =
            absolute_.contains(setup.modelPath) ? absolute_.at(setup.modelPath) : restore(setup.modelPath);
        for (std::vector<std::string>* texts : {&setup.libraries, &setup.traffic})
            for (std::string& text : *texts)
                text = restore(text);
        for (auto& entry : run.environment)
            entry.second = restore(entry.second);
        showInEnvironment(run);
        for (Id id = 1; id <= run.program.sources.size(); ++id)
            if (std::string& path = run.program.sources[id].path; absolute_.contains(path))
                path = absolute_.at(path);
        run.error = restore(run.error);
    }

private:
    std::map<std::string, std::string> here_;
    std::map<std::string, std::string> given_;
    std::map<std::string, std::string> absolute_;
};

std::string hostName() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

/// The capture has a thread of its own, so that this one always hears of a cancellation or a lost client.
class Server : Channel::Listener {
public:
    Server(Capturer capturer, const std::atomic<bool>& interrupted)
        : capturer_(capturer), interrupted_(interrupted), channel_(streams_, *this) {}

    void run() {
        channel_.send({{"hello", dialect()}});
        Json last;
        try {
            folder_.emplace();
            last = converse();
        } catch (const Dropped&) {
            if (!opening_.is_null())
                throw;
            last = {{"refused",
                     "Fusescope was started without its standard input. The launcher must pass that on, "
                     "as srun and docker run -i do."}};
        } catch (const std::exception& error) {
            last = {{"refused", paths_.restore(error.what())}};
        }
        stop();
        refusing_ = true;
        channel_.send(last);
    }

    ~Server() override { stop(); }

private:
    void stop() {
        cancel_ = true;
        if (capture_.valid())
            capture_.wait();
        folder_.reset();
    }

    fs::path scratch(const std::string& name) const { return folder_.value() / name; }

    Json converse() {
        while (opening_.is_null())
            channel_.pump();
        channel_.send({{"wanted", acceptOffers()}});
        while (!started_)
            channel_.pump();

        capture_ = std::async(std::launch::async, [this] { return record(); });
        for (bool done = false; !done; channel_.pump()) {
            done = capture_.wait_for(0s) == std::future_status::ready;
            passNewsOn();
        }
        const CaptureResult result = capture_.get();
        for (const fs::path& file : filesAt(scratch("io")))
            channel_.sendFile({{"name", file.filename().string()}}, file);
        if (result.written)
            channel_.sendFile("session", scratch("session.fscope"));
        return {
            {"outcome", result.outcome}, {"why", paths_.restore(result.error)}, {"written", result.written}};
    }

    /// Returns the offers that this machine does not have already.
    std::vector<std::size_t> acceptOffers() {
        std::vector<std::size_t> wanted;
        for (const Json& offer : opening_.at("offers")) {
            const std::string given = offer.at("path");
            const std::string absolute = offer.at("absolute");
            const std::string stamp = offer.at("stamp");
            // Each keeps its name, in a folder of its own.
            const fs::path here = scratch(concat(folders_.size(), ".in")) / plainName(offer.at("name"));
            folders_.push_back(offer.at("folder") ? here : here.parent_path());
            if (!stamp.empty() && stampOf(absolute) == stamp) {
                if (stampOf(given) != stamp)
                    paths_.add(given, absolute, absolute);
                continue;
            }
            fs::create_directories(folders_.back());
            paths_.add(given, here, absolute);
            wanted.push_back(folders_.size() - 1);
        }
        return wanted;
    }

    CaptureResult record() {
        run::Request request = requestFromJson(opening_.at("request"));
        renameInputs(request, [this](const std::string& given) { return paths_.locate(given); });
        request.output = scratch("session.fscope");
        if (!request.saveIo.empty())
            request.saveIo = scratch("io");
        if (opening_.at("replaces")) // A capture does not replace a file by a session with nothing in it.
            std::ofstream(request.output).close();

        CaptureCallbacks callbacks;
        callbacks.progress = [this](const std::string& text) { post({{"progress", paths_.restore(text)}}); };
        callbacks.printed = [this](std::string_view text) { post({{"printed", text}}); };
        callbacks.inputsInferred = [this](const std::string& spec, const std::string& reason) {
            post({{"inferred", spec}, {"reason", reason}});
        };
        if (opening_.at("graph"))
            callbacks.graphSaved = [this, count = 0](const fs::path& session) mutable {
                // Another thread may still be sending the one before.
                const fs::path copy = scratch(concat("graph-", ++count, ".fscope"));
                writeForClient(session, copy);
                post(copy.string());
            };
        CaptureResult result = capturer_(request, callbacks, cancel_);
        if (result.written)
            writeForClient(request.output, request.output);
        return result;
    }

    void writeForClient(const fs::path& from, const fs::path& to) const {
        sessions::Session session = sessions::readSession(from);
        for (run::Run& run : session.runs) {
            paths_.restore(run);
            run.environment.try_emplace("host", hostName());
        }
        importers::writeWithSums(session, to);
    }

    void post(Json news) {
        const std::scoped_lock lock(mutex_);
        news_.push_back(std::move(news));
    }

    void passNewsOn() {
        std::vector<Json> news;
        {
            const std::scoped_lock lock(mutex_);
            news.swap(news_);
        }
        for (const Json& each : news)
            each.is_string() ? channel_.sendFile("graph", each.get<std::string>()) : channel_.send(each);
    }

    void onMessage(const Json& message) override {
        if (message.contains("request") && opening_.is_null())
            opening_ = message;
        started_ = started_ || message.contains("start");
        cancel_ = cancel_ || message.contains("cancel");
    }

    fs::path placeFor(const Json& label) override {
        return folders_.at(label.at("offer")) / plainName(label.at("name"));
    }

    void onWait() override {
        if (interrupted_ && !started_ && !refusing_)
            throw UserError("Fusescope was told to stop before the capture had begun.");
        cancel_ = cancel_ || interrupted_;
    }

    Capturer capturer_;
    const std::atomic<bool>& interrupted_;
    StandardStreams streams_;
    Channel channel_;
    std::optional<TemporaryFolder> folder_;
    Json opening_;
    std::vector<fs::path> folders_; ///< By offer.
    Paths paths_;
    bool started_ = false;
    bool refusing_ = false;
    std::atomic<bool> cancel_ = false;
    std::mutex mutex_;
    std::vector<Json> news_; ///< Messages, or the label of the saved graph's file.
    std::future<CaptureResult> capture_;
};

} // namespace

void serve(Capturer capturer, const std::atomic<bool>& interrupted) {
    if (::isatty(STDIN_FILENO) || ::isatty(STDOUT_FILENO))
        throw UserError(
            "`fusescope serve` is what --remote and --launcher start on the other side. It does not "
            "work in a terminal, so leave out a launcher's --pty or -t.");
    try {
        Server(capturer, interrupted).run();
    } catch (const Dropped&) {
        throw UserError("The Fusescope that asked for this capture has gone.");
    }
}

} // namespace fusescope::capture
