#include "capture/remote/channel.h"

#include "capture/protocol/protocol.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <zlib.h>

#include <charconv>

namespace fusescope::capture::remote {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view mark = "\x1f"
                                  "fusescope:";
/// The letter after the mark. A file is its start, any number of lines of bytes, and its end.
enum Kind : char { Message = 'm', Alive = 'a', FileStart = 's', FileBytes = 'b', FileEnd = 'e' };

std::chrono::duration<double> patience() {
    const char* given = std::getenv("FUSESCOPE_REMOTE_PATIENCE");
    const std::string_view text = trim(given ? given : "");
    int seconds = 60;
    if (!text.empty() &&
        (std::from_chars(text.begin(), text.end(), seconds).ptr != text.end() || seconds < 1))
        throw UserError(
            concat("FUSESCOPE_REMOTE_PATIENCE must be a whole number of seconds, not '", text, "'."));
    return std::chrono::seconds(seconds);
}

unsigned long extend(unsigned long checksum, std::string_view bytes) {
    return ::crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string escape(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size() + bytes.size() / 32);
    for (const char byte : bytes) {
        if (byte == '\n' || byte == '\\')
            text += '\\';
        text += byte == '\n' ? 'n' : byte;
    }
    return text;
}

std::string unescape(std::string_view text) {
    std::string bytes;
    bytes.reserve(text.size());
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool escaped = text[at] == '\\' && ++at < text.size();
        if (at < text.size())
            bytes += escaped && text[at] == 'n' ? '\n' : text[at];
    }
    return bytes;
}

[[noreturn]] void refuseFile(const char* verb, const std::filesystem::path& path) {
    throw UserError(
        concat("Cannot ", verb, ' ', path.string(), ": ", std::generic_category().message(errno), '.'));
}

[[noreturn]] void refuseDamage() {
    throw UserError(
        "What came from the other Fusescope was changed on the way. ssh and the launcher must pass "
        "bytes on as they are, for one task and with no terminal.");
}

} // namespace

Channel::Channel(Wire& wire, Listener& listener) : wire_(wire), listener_(listener), patience_(patience()) {}

void Channel::sendLine(char kind, std::string_view text) {
    unsent_.append(mark).append(1, kind).append(text).append(1, '\n');
    while (!unsent_.empty()) {
        const std::size_t taken = wire_.writeSome(unsent_);
        unsent_.erase(0, taken);
        if (taken == 0)
            pump();
    }
    spoke_ = Clock::now();
}

void Channel::send(const Json& message) {
    sendLine(Message, trim(protocol::toLine(message)));
}

void Channel::sendFile(const Json& label, const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file)
        refuseFile("read", path);
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
    sendLine(FileStart, trim(protocol::toLine({{"label", label}, {"size", size}})));
    std::string buffer(1 << 16, '\0');
    unsigned long checksum = 0;
    for (std::int64_t done = 0; file.read(buffer.data(), std::ssize(buffer)).gcount() > 0;) {
        const std::string_view bytes(buffer.data(), static_cast<std::size_t>(file.gcount()));
        checksum = extend(checksum, bytes);
        sendLine(FileBytes, escape(bytes));
        done += std::ssize(bytes);
        if (isProgressDue()) {
            listener_.onProgress(label, done, size);
            pump();
        }
    }
    if (file.bad())
        refuseFile("read", path);
    sendLine(FileEnd, std::to_string(checksum));
}

bool Channel::isProgressDue() {
    const bool due = Clock::now() - reported_ > 200ms;
    reported_ = due ? Clock::now() : reported_;
    return due;
}

void Channel::pump() {
    listener_.onWait();
    if (heard_ && unsent_.empty() && Clock::now() - spoke_ > 500ms) {
        unsent_ = concat(mark, char{Alive}, '\n');
        spoke_ = Clock::now();
    }
    if (!unsent_.empty())
        unsent_.erase(0, wire_.writeSome(unsent_));
    if (const auto line = wire_.readLine())
        receive(*line);
    else if (wire_.hasEnded())
        throw Dropped("");
    else if (heard_ && Clock::now() - *heard_ > patience_)
        throw Dropped(concat("Nothing came from it for ", patience_.count(), " s."));
}

void Channel::receive(const std::string& line) {
    const std::size_t at = line.find(mark);
    if (at != 0)
        listener_.onStrayLine(line.substr(0, at));
    if (at == std::string::npos)
        return;
    heard_ = Clock::now();
    const char kind = line[at + mark.size()];
    const std::string_view text = std::string_view(line).substr(std::min(at + mark.size() + 1, line.size()));
    if (kind == Alive)
        return;
    if (kind == FileBytes)
        return receiveBytes(text);
    const Json content = Json::parse(text, nullptr, false);
    if (kind == Message && content.is_object()) {
        listener_.onMessage(content);
    } else if (kind == FileStart && content.is_object() && !arrival_) {
        const std::filesystem::path path = listener_.placeFor(content.at("label"));
        arrival_ =
            Arrival{content.at("label"), content.at("size"), path, std::ofstream(path, std::ios::binary)};
        if (!arrival_->file)
            refuseFile("write", path);
    } else if (kind == FileEnd) {
        finishArrival(content);
    } else {
        refuseDamage();
    }
}

void Channel::receiveBytes(std::string_view escaped) {
    if (!arrival_)
        refuseDamage();
    const std::string bytes = unescape(escaped);
    if (!arrival_->file.write(bytes.data(), std::ssize(bytes)))
        refuseFile("write", arrival_->path);
    arrival_->checksum = extend(arrival_->checksum, bytes);
    arrival_->done += std::ssize(bytes);
    if (isProgressDue())
        listener_.onProgress(arrival_->label, arrival_->done, arrival_->size);
}

void Channel::finishArrival(const Json& checksum) {
    if (!arrival_ || checksum != arrival_->checksum)
        refuseDamage();
    arrival_->file.close();
    if (!arrival_->file)
        refuseFile("write", arrival_->path);
    const Json label = std::move(arrival_->label);
    arrival_.reset();
    listener_.onFile(label);
}

} // namespace fusescope::capture::remote
