#pragma once

#include <nlohmann/json.hpp>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>

namespace fusescope::capture::remote {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;

/// The other side has gone, or has been silent for too long. The message is empty, or says how long.
class Dropped : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A pair of byte streams. No call waits for more than a moment.
class Wire {
public:
    virtual ~Wire() = default;

    /// Returns how many of the bytes it took.
    virtual std::size_t writeSome(std::string_view bytes) = 0;
    virtual std::optional<std::string> readLine() = 0;
    /// Once readLine() has given nothing: whether it never will again.
    virtual bool hasEnded() const = 0;
};

/// Messages and files between two Fusescopes, as marked lines, so that what a login script or a scheduler
/// prints among them does no harm. Every call may throw Dropped, or whatever the listener throws.
class Channel {
public:
    /// It is called from within the channel's calls, and must not send.
    class Listener {
    public:
        virtual ~Listener() = default;

        virtual void onMessage(const Json& message) = 0;
        virtual void onStrayLine(const std::string& /*line*/) {}
        /// Where to put a file that is arriving. Only this side chooses a path.
        virtual std::filesystem::path placeFor(const Json& label) = 0;
        /// Before each wait, which it can end by throwing.
        virtual void onWait() {}
        virtual void onFile(const Json& /*label*/) {}
        /// Now and then, about a file going either way.
        virtual void onProgress(const Json& /*label*/, std::int64_t /*done*/, std::int64_t /*size*/) {}
    };

    Channel(Wire& wire, Listener& listener);

    void send(const Json& message);
    void sendFile(const Json& label, const std::filesystem::path& path);
    /// Hands the listener the next line, if one comes within a moment. From the first message on it also
    /// tells the other side that this one is alive, and expects the same.
    void pump();

private:
    struct Arrival {
        Json label;
        std::int64_t size = 0;
        std::filesystem::path path;
        std::ofstream file;
        std::int64_t done = 0;
        unsigned long checksum = 0;
    };

    void sendLine(char kind, std::string_view text);
    void receive(const std::string& line);
    void receiveBytes(std::string_view escaped);
    void finishArrival(const Json& checksum);
    bool isProgressDue();

    Wire& wire_;
    Listener& listener_;
    std::chrono::duration<double> patience_;
    std::string unsent_;
    std::optional<Clock::time_point> heard_;
    Clock::time_point spoke_ = Clock::now();
    Clock::time_point reported_;
    std::optional<Arrival> arrival_;
};

} // namespace fusescope::capture::remote
