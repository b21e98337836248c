// A prefix is learnt from the line after "graph(", since on that line itself it could be a heading. From the
// line above the graph on, whatever has the prefix's form is taken off, with any digits in place of its own.
// Where the prefix varies more than that, as a log's level does, a line is cut where its IR begins.

#include "core/ir/torchscript/prefixes.h"

#include "core/ir/torchscript/lines.h"
#include "core/support/text.h"

#include <algorithm>
#include <cctype>

namespace fusescope::ir::text {
namespace {

bool isInName(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

void removeColourCodes(std::string& text) {
    std::size_t kept = text.find("\x1b[");
    if (kept == npos)
        return;
    for (std::size_t at = kept; at < text.size();) {
        const std::size_t last =
            text.compare(at, 2, "\x1b[") == 0 ? text.find_first_not_of("0123456789;", at + 2) : npos;
        if (last != npos && std::isalpha(static_cast<unsigned char>(text[last])) != 0)
            at = last + 1;
        else
            text[kept++] = text[at++];
    }
    text.resize(kept);
}

/// Where the first thing that can begin a line of IR is, or npos.
std::size_t startOfIr(std::string_view line) {
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (at > 0 && isInName(line[at - 1]))
            continue;
        const std::string_view rest = line.substr(at);
        const bool isValue = rest.size() > 1 && rest[0] == '%' && rest[1] != ' ';
        const bool isBlock = rest.starts_with("block") && rest.size() > 5 && isDigit(rest[5]);
        const bool lacksOutputs = rest.starts_with("= ") && rest.substr(0, rest.find('(')).find("::") != npos;
        if (isValue || isBlock || lacksOutputs || rest.starts_with("graph(") ||
            rest.starts_with("return (") || rest.starts_with("-> (") || rest.starts_with("with prim::"))
            return at;
    }
    return npos;
}

/// The length of the line's start that has the prefix's form, or npos.
std::size_t lengthOf(std::string_view prefix, std::string_view line) {
    std::size_t at = 0;
    for (std::size_t next = 0; next < prefix.size();) {
        if (at == line.size() || (isDigit(prefix[next]) ? !isDigit(line[at]) : prefix[next] != line[at]))
            return npos;
        const bool isNumber = isDigit(prefix[next]);
        next = isNumber ? std::min(prefix.find_first_not_of("0123456789", next), prefix.size()) : next + 1;
        at = isNumber ? std::min(line.find_first_not_of("0123456789", at), line.size()) : at + 1;
    }
    return at;
}

std::string_view lineAt(std::string_view text, std::size_t start) {
    return text.substr(start, text.find('\n', start) - start);
}

std::size_t startOfLine(std::string_view text, std::size_t at) {
    return at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
}

/// The prefix of the first printed graph that has one, and where the line above that graph starts.
std::pair<std::string_view, std::size_t> findPrefix(std::string_view text) {
    for (std::size_t at = text.find("graph("); at != npos; at = text.find("graph(", at + 1)) {
        const std::size_t start = startOfLine(text, at);
        const std::size_t end = text.find('\n', at);
        if (end == npos)
            break;
        at = end;
        const std::string_view next = lineAt(text, end + 1);
        const std::size_t ir = startOfIr(next);
        if (Lines(lineAt(text, start)).current().isLogged() || ir == npos ||
            next.find_first_not_of("> \t") == ir)
            continue;
        return {next.substr(0, next.find_last_not_of(" \t", ir - 1) + 1),
                start == 0 ? 0 : startOfLine(text, start - 1)};
    }
    return {};
}

} // namespace

std::string withoutPrefixes(std::string text) {
    removeColourCodes(text);
    const auto [prefix, first] = findPrefix(text);
    if (prefix.empty())
        return text;
    std::string result = text.substr(0, first);
    for (const std::string_view line : split(std::string_view(text).substr(first), '\n')) {
        std::size_t cut = lengthOf(prefix, line);
        if (cut == npos && !Lines(line).current().isLogged())
            cut = startOfIr(line);
        result.append(line.substr(cut == npos ? 0 : cut)).push_back('\n');
    }
    result.pop_back();
    return result;
}

} // namespace fusescope::ir::text
