#include "core/inputs/scanner.h"

#include "core/support/text.h"
#include "core/support/unicode.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace fusescope::inputs {
namespace {

bool isLetter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_';
}

/// The length of the blank that starts the text. Web pages and chat programs add the odd ones.
std::size_t blankLength(std::string_view text) {
    if (!text.empty() && std::string_view(" \t\r\n\f\v").find(text[0]) != std::string_view::npos)
        return 1;
    if (text.starts_with("\u00a0"))
        return 2;
    const std::string_view three = text.substr(0, 3);
    const bool isBlank = (three >= "\u2000" && three <= "\u200f") || three == "\u202f" || three == "\u205f" ||
                         three == "\u2060" || three == "\u3000" || three == "\ufeff";
    return isBlank ? 3 : 0;
}

/// The reason, then the part of the text around the fault, on one line, over a caret.
std::string withCaret(std::string_view text, std::size_t at, const std::string& why) {
    constexpr std::size_t context = 70;
    const std::u32string start = codePointsOf(text.substr(0, at));
    const std::u32string rest = codePointsOf(text.substr(std::min(at, text.size())));
    const std::u32string before =
        start.size() > context ? U"..." + start.substr(start.size() - context) : start;
    std::string line = utf8Of(before + rest.substr(0, context)) + (rest.size() > context ? "..." : "");
    std::ranges::replace_if(
        line, [](unsigned char letter) { return letter < ' '; }, ' ');
    const std::size_t column = before.size();
    return concat(why, "\n    ", line, "\n    ", std::string(column, ' '), '^');
}

} // namespace

SpecError::SpecError(std::string_view text, std::size_t at, const std::string& why)
    : UserError(withCaret(text, at, why)), offset(at), reason(why) {}

std::size_t Scanner::offset() {
    while (const std::size_t length = blankLength(rest()))
        next_ += length;
    return next_;
}

bool Scanner::sees(std::string_view symbol) {
    return text_.substr(offset()).starts_with(symbol);
}

bool Scanner::accept(std::string_view symbol) {
    const bool found = sees(symbol);
    next_ += found ? symbol.size() : 0;
    return found;
}

bool Scanner::acceptComma() {
    return accept(",") || accept("\uff0c");
}

void Scanner::expect(std::string_view symbol) {
    if (!accept(symbol))
        fail(concat("Expected '", symbol, "'."));
}

std::string_view Scanner::word() {
    const std::size_t start = offset();
    const auto letterAt = [&](std::size_t at) { return at < text_.size() && isLetter(text_[at]); };
    if (!letterAt(start))
        return {};
    while (letterAt(next_) || (next_ < text_.size() && isDigit(text_[next_])) ||
           (rest().starts_with('.') && letterAt(next_ + 1)))
        ++next_;
    return text_.substr(start, next_ - start);
}

std::string Scanner::digits() {
    std::string found;
    for (; next_ < text_.size(); ++next_) {
        if (isDigit(text_[next_]))
            found += text_[next_];
        else if (text_[next_] != '_' || found.empty() || rest().size() < 2 || !isDigit(rest()[1]))
            break;
    }
    return found;
}

std::optional<Spec> Scanner::number() {
    Spec number{.kind = Spec::Kind::Float, .offset = offset()};
    const bool negative = accept("-") || accept("\u2212");
    if (!negative)
        accept("+");
    std::string spelling = lowerCase(word());
    const bool isNamed = spelling == "inf" || spelling == "nan";
    if (spelling.empty())
        spelling = digits();
    if (!isNamed && rest().starts_with('.') && !rest().starts_with("..")) {
        ++next_;
        spelling += '.' + digits();
    }
    if (!isNamed && (spelling.empty() || spelling == "." || isLetter(spelling[0]))) {
        rewind(number.offset);
        return std::nullopt;
    }
    if (rest().starts_with('e') || rest().starts_with('E')) {
        spelling += text_[next_++];
        if (rest().starts_with('-') || rest().starts_with('+'))
            spelling += text_[next_++];
        spelling += digits();
    }
    if (std::ranges::all_of(spelling, isDigit))
        number.kind = Spec::Kind::Int;
    spelling.insert(0, negative ? "-" : "");
    const char* end = spelling.data() + spelling.size();
    const auto result = number.kind == Spec::Kind::Int ? std::from_chars(spelling.data(), end, number.integer)
                                                       : std::from_chars(spelling.data(), end, number.real);
    if (result.ec != std::errc() || result.ptr != end)
        failAt(number.offset,
               result.ptr != end ? "This is not a number." : "This number does not fit in 64 bits.");
    return number;
}

void Scanner::appendEscape(std::string& text) {
    constexpr std::string_view names = "\\'\"ntr0abfv";
    constexpr std::string_view meanings("\\'\"\n\t\r\0\a\b\f\v", names.size());
    const std::size_t start = next_++;
    const char letter = rest().empty() ? ' ' : rest()[0];
    if (const auto index = names.find(letter); index != std::string_view::npos) {
        text += meanings[index];
        ++next_;
        return;
    }
    const std::size_t length = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (length == 0) { // Python keeps the backslash of an escape that it does not know.
        text += '\\';
        return;
    }
    const std::string_view hex = rest().substr(1, length);
    unsigned code = 0;
    const char* end = std::from_chars(hex.data(), hex.data() + hex.size(), code, 16).ptr;
    if (end != hex.data() + length || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        failAt(start, concat("\\", letter, " needs the ", length, " hexadecimal digits of a character."));
    text += utf8Of(std::u32string(1, code));
    next_ += 1 + length;
}

std::optional<std::string> Scanner::quoted() {
    constexpr std::array<std::array<std::string_view, 2>, 4> quotes{
        {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}}};
    const std::size_t start = offset();
    for (const auto& pair : quotes) {
        if (!accept(pair[0]))
            continue;
        std::string text;
        while (!rest().starts_with(pair[1])) {
            if (rest().empty())
                failAt(start, "This string is never closed.");
            if (rest().starts_with('\\'))
                appendEscape(text);
            else
                text += text_[next_++];
        }
        next_ += pair[1].size();
        return text;
    }
    return std::nullopt;
}

std::string_view Scanner::bareText() {
    const std::size_t start = offset();
    for (int depth = 0; next_ < text_.size(); ++next_) {
        const char letter = text_[next_];
        depth += letter == '(' || letter == '[' || letter == '{' ? 1 : 0;
        depth -= letter == ')' || letter == ']' || letter == '}' ? 1 : 0;
        if (depth < 0 || (depth == 0 && letter == ','))
            break;
    }
    return trim(text_.substr(start, next_ - start));
}

} // namespace fusescope::inputs
