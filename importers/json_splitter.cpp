#include "importers/json_splitter.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <cstring>

namespace fusescope::importers {
namespace {

constexpr std::size_t chunkBytes = 1 << 20;

/// From just inside a string to just past it, or to the zero at `end`. No string holds a line break, so one
/// ends it too: PyTorch has written names with stray quotes, which then spoil only their own event.
const char* pastString(const char* at, const char* end) {
    constexpr int shortString = 24; // Most are keys, which end before a call of strcspn would have paid.
    for (const char* near = std::min(at + shortString, end); at < near && *at != '\\' && *at != '\n';)
        if (*at++ == '"')
            return at;
    while (at < end) {
        at += std::strcspn(at, "\"\\\n");
        if (*at == '"' || *at == '\n')
            return at + 1;
        at += *at == '\\' ? 2 : 1;
    }
    return nullptr;
}

/// Just past the value that starts at `at`, or null if it does not end before `end`.
const char* pastValue(const char* at, const char* end) {
    if (*at == '"')
        return pastString(at + 1, end);
    if (*at != '{' && *at != '[') {
        at += 1 + std::strcspn(at + 1, ",]}\n");
        return at < end ? at : nullptr;
    }
    for (int depth = 0; at && at < end;) {
        const char letter = *at++;
        if (letter == '"')
            at = pastString(at, end);
        else if (letter == '{' || letter == '[')
            ++depth;
        else if ((letter == '}' || letter == ']') && --depth == 0)
            return at;
    }
    return nullptr;
}

} // namespace

JsonSplitter::JsonSplitter(ReadAhead& stream, std::function<void(std::int64_t)> onRead)
    : stream_(stream), onRead_(std::move(onRead)) {
    refill();
}

bool JsonSplitter::refill() {
    const std::size_t kept = end_ - next_;
    if (kept > maxValueBytes)
        throw UserError(concat("one of its values is longer than the limit of ", formatBytes(maxValueBytes)));
    // A long value is scanned again after each read, so reads double.
    const std::size_t wanted = std::max(chunkBytes, kept);
    buffer_.resize(std::max(buffer_.size(), kept + wanted + padding));
    std::memmove(buffer_.data(), buffer_.data() + next_, kept);
    const std::size_t added = stream_.read(buffer_.data() + kept, wanted);
    next_ = 0;
    end_ = kept + added;
    buffer_[end_] = '\0';
    onRead_(total_ += static_cast<std::int64_t>(added));
    return added > 0;
}

std::optional<char> JsonSplitter::peek() {
    do {
        for (; next_ < end_; ++next_)
            if (const char letter = buffer_[next_];
                static_cast<unsigned char>(letter) > ' ' && letter != ',' && letter != ':')
                return letter;
    } while (refill());
    return std::nullopt;
}

std::optional<std::string_view> JsonSplitter::value() {
    if (!peek())
        return std::nullopt;
    do {
        const char* start = buffer_.data() + next_;
        if (const char* past = pastValue(start, buffer_.data() + end_)) {
            next_ += static_cast<std::size_t>(past - start);
            return std::string_view(start, past);
        }
    } while (refill());
    return std::nullopt;
}

} // namespace fusescope::importers
