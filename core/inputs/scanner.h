#pragma once

#include "core/inputs/spec.h"

#include <optional>

namespace fusescope::inputs {

/// Reads the words, numbers and strings of a spec. It skips blanks before each, Unicode's too.
class Scanner {
public:
    explicit Scanner(std::string_view text) : text_(text) {}

    /// Of the next thing that is not a blank.
    std::size_t offset();
    void rewind(std::size_t offset) { next_ = offset; }
    bool atEnd() { return offset() == text_.size(); }

    bool sees(std::string_view symbol);
    bool accept(std::string_view symbol);
    bool acceptComma();
    void expect(std::string_view symbol);

    /// Letters, digits, underscores and inner dots; empty if none is next.
    std::string_view word();
    /// An Int or a Float.
    std::optional<Spec> number();
    std::optional<std::string> quoted();
    /// Up to the next comma or unmatched closing bracket.
    std::string_view bareText();

    [[noreturn]] void fail(const std::string& why) { failAt(offset(), why); }
    [[noreturn]] void failAt(std::size_t at, const std::string& why) const {
        throw SpecError(text_, at, why);
    }

private:
    std::string_view rest() const { return text_.substr(next_); }
    std::string digits();
    void appendEscape(std::string& text);

    std::string_view text_;
    std::size_t next_ = 0;
};

} // namespace fusescope::inputs
