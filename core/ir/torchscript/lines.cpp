#include "core/ir/torchscript/lines.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::ir::text {
namespace {

/// In place, so `to` is no longer than `from`.
void replaceAll(std::string& text, std::string_view from, std::string_view to) {
    std::size_t kept = text.find(from);
    if (kept == npos)
        return;
    for (std::size_t at = kept; at < text.size();) {
        if (text[at] == from.front() && std::string_view(text).substr(at).starts_with(from)) {
            kept += to.copy(&text[kept], to.size());
            at += from.size();
        } else {
            text[kept++] = text[at++];
        }
    }
    text.resize(kept);
}

/// Takes "[DUMP kernel.cpp:1618] " off a line, with any time or rank before it, and returns its origin.
std::string_view takeLogPrefix(std::string_view& line) {
    constexpr std::size_t longestLead = 300;
    std::string_view lead = line.substr(0, longestLead);
    // Once the line's own IR has begun, nothing is a prefix. A progress bar's "45%|" is not IR.
    std::size_t value = lead.find('%');
    while (value != npos && value > 0 && std::isdigit(static_cast<unsigned char>(lead[value - 1])) != 0)
        value = lead.find('%', value + 1);
    lead = lead.substr(0, std::min({value, lead.find('"'), lead.find("= ")}));
    for (std::size_t open = lead.find('['); open != npos; open = lead.find('[', open + 1)) {
        const std::string_view tag = lead.substr(open + 1);
        const std::size_t close = tag.find(']');
        if (close == npos ||
            !(tag.starts_with("DUMP ") || tag.starts_with("DEBUG ") || tag.starts_with("UPDATE ")))
            continue;
        const std::string_view origin = trim(tag.substr(0, close).substr(tag.find(' ')));
        if (!contains(origin, ".cpp:") && !contains(origin, ".h:"))
            continue;
        line.remove_prefix(open + close + 2);
        line.remove_prefix(line.starts_with(' ') ? 1 : 0);
        return origin;
    }
    return {};
}

} // namespace

std::string mended(std::string text) {
    constexpr std::pair<std::string_view, std::string_view> repairs[] = {
        {"\r\n", "\n"},   {"\r", "\n"},     {"\ufeff", " "}, {"\u00a0", " "},
        {"\u201c", "\""}, {"\u201d", "\""}, {"\u2192", "->"}};
    for (const auto& [from, to] : repairs)
        replaceAll(text, from, to);
    return text;
}

void Lines::advance() {
    atEnd_ = rest_.empty();
    if (atEnd_) {
        line_ = {.number = line_.number};
        return;
    }
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(rest_.size(), line.size() + 1));
    const std::string_view origin = takeLogPrefix(line);
    if (origin.empty())
        line.remove_prefix(std::min(line.size(), line.find_first_not_of("> \t")));
    line_ = {line_.number + 1, origin, line, trim(line)};
}

void Lines::skipFiller(bool inLog) {
    const auto isFence = [](std::string_view text) {
        return (text.starts_with("```") || text.starts_with("~~~")) && text.find('(') == npos;
    };
    while (!atEnd_ && (line_.text.empty() || isFence(line_.text) || (inLog && !line_.isLogged())))
        advance();
}

} // namespace fusescope::ir::text
