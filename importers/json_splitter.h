#pragma once

#include "importers/read_ahead.h"

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace fusescope::importers {

/// Cuts a JSON stream into values without parsing them, holding little more than one in memory. That is
/// what lets a huge trace be read, and one that is cut short or has a malformed event.
class JsonSplitter {
public:
    /// Bytes that may be read beyond the end of a value, as simdjson requires.
    static constexpr std::size_t padding = 64;
    static constexpr std::size_t maxValueBytes = 64'000'000;

    /// `onRead` is told the number of bytes read so far.
    JsonSplitter(ReadAhead& stream, std::function<void(std::int64_t)> onRead);

    /// The next character that is not a blank, a comma or a colon. None at the end.
    std::optional<char> peek();
    /// Moves past that character.
    void skip() { ++next_; }
    /// The next value, valid until the next call; none if the stream ends inside it. Throws UserError if it
    /// is longer than the limit.
    std::optional<std::string_view> value();

private:
    /// Reads on, keeping what follows `next_`. Returns false at the end.
    bool refill();

    ReadAhead& stream_;
    std::function<void(std::int64_t)> onRead_;
    std::vector<char> buffer_;
    std::size_t next_ = 0;
    std::size_t end_ = 0; ///< A zero byte is kept here.
    std::int64_t total_ = 0;
};

} // namespace fusescope::importers
