#include "reports/markdown/markdown_text.h"

#include "core/support/text.h"
#include "core/support/unicode.h"

#include <algorithm>

namespace fusescope::reports::markdown {
namespace {

using Text = std::string_view;

bool isControl(char letter) {
    return (letter >= 0 && letter < ' ') || letter == 0x7f;
}

std::string oneLine(Text text, std::size_t most) {
    std::string line = clipped(trim(text), most);
    std::ranges::replace_if(line, isControl, ' ');
    return line;
}

/// More backticks than any row of them in the text.
std::string ticksFor(Text text, std::size_t fewest) {
    std::string ticks(fewest, '`');
    while (text.find(ticks) != Text::npos)
        ticks += '`';
    return ticks;
}

/// The word that closes the brackets which this one opens, if one soon does; else this one.
std::size_t endOfExpression(const std::vector<Text>& words, std::size_t first) {
    int depth = 0;
    for (std::size_t at = first; at < std::min(words.size(), first + 12); ++at) {
        for (const char letter : words[at])
            depth += letter == '[' || letter == '(' ? 1 : letter == ']' || letter == ')' ? -1 : 0;
        if (depth <= 0)
            return at;
    }
    return first;
}

} // namespace

std::string code(Text text) {
    const std::string line = oneLine(text, longestProse);
    const std::string ticks = ticksFor(line, 1);
    const char* gap = ticks.size() > 1 ? " " : "";
    return line.empty() ? "" : concat(ticks, gap, line, gap, ticks);
}

std::string prose(Text text, std::size_t most) {
    const auto isPlain = [](char letter) {
        return (letter & 0x80) != 0 || std::isalnum(letter) != 0 ||
               Text(",.;'\"()%-+=?").find(letter) != Text::npos;
    };
    const std::string line = oneLine(text, most);
    const std::vector<Text> pieces = split(line, ' ');
    std::vector<std::string> words;
    for (std::size_t at = 0; at < pieces.size(); ++at) {
        const auto bareOf = [](Text word) { return word.substr(0, word.find_last_not_of(",.;:") + 1); };
        const auto isSafe = [&](Text word) {
            return std::ranges::all_of(bareOf(word), isPlain) && !contains(word, "www.");
        };
        if (pieces[at].empty())
            continue;
        if (isSafe(pieces[at]) || (pieces[at] == "*" && at > 0)) {
            words.emplace_back(pieces[at]);
            continue;
        }
        const std::size_t last = endOfExpression(pieces, at);
        const Text whole(pieces[at].data(), pieces[last].data() + pieces[last].size());
        std::string flag;
        if (!words.empty() && words.back().starts_with("--") && bareOf(words.back()) == words.back()) {
            flag = words.back() + ' ';
            words.pop_back();
        }
        words.push_back(concat(code(concat(flag, bareOf(whole))), whole.substr(bareOf(whole).size())));
        at = last;
    }
    return join(words, " ");
}

std::string fenced(Text text, const char* language) {
    std::string body = clipped(trim(text), longestCode);
    std::erase_if(body, [](char letter) { return isControl(letter) && letter != '\n' && letter != '\t'; });
    const std::string ticks = ticksFor(body, 3);
    return body.empty() ? "" : concat('\n', ticks, language, '\n', body, '\n', ticks, '\n');
}

} // namespace fusescope::reports::markdown
