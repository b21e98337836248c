#pragma once

#include <string>
#include <string_view>

namespace fusescope::ir::text {

inline constexpr auto npos = std::string_view::npos;

/// Undoes what editors and forums do to text: a byte-order mark, other line ends, curly quotes, arrows and
/// non-breaking spaces.
std::string mended(std::string text);

struct Line {
    int number = 0;
    std::string_view origin;   ///< In the log, "kernel.cpp:1618"; empty for any other line.
    std::string_view indented; ///< Without the log's prefix, or the marks of a quotation.
    std::string_view text;     ///< The same, trimmed.

    bool isLogged() const { return !origin.empty(); }
    std::string_view file() const { return origin.substr(0, origin.find(':')); }
};

/// Steps through the lines of a text, which must outlive it.
class Lines {
public:
    explicit Lines(std::string_view text) : rest_(text), size_(text.size()) { advance(); }

    bool atEnd() const { return atEnd_; }
    const Line& current() const { return line_; }
    void advance();
    /// Moves past blank lines and code fences and, within the log, past whatever else the program printed.
    void skipFiller(bool inLog);
    double shareDone() const {
        return 1 - static_cast<double>(rest_.size()) / static_cast<double>(size_ + 1);
    }

private:
    std::string_view rest_;
    std::size_t size_;
    Line line_;
    bool atEnd_ = false;
};

} // namespace fusescope::ir::text
