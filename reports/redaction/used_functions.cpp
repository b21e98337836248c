#include "reports/redaction/used_functions.h"

#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace fusescope::reports {
namespace {

using Lines = std::vector<std::string_view>;

/// One of Python's logical lines.
struct Statement {
    std::size_t first = 0;
    std::size_t last = 0;
    std::size_t indent = 0;
    std::string_view start; ///< Its first line, without the indentation.

    bool isFunction() const { return start.starts_with("def ") || start.starts_with("async def "); }
};

/// Follows what lets a statement go on past the end of a line: brackets, strings and a backslash.
class Continuation {
public:
    bool goesOnAfter(std::string_view line) {
        for (std::size_t at = 0; at < line.size(); ++at) {
            const std::string_view rest = line.substr(at);
            if (rest == "\\" || rest == "\\\r")
                return true;
            if (quote_.empty() && rest.front() == '#')
                break;
            at += quote_.empty() ? readCode(rest) : readString(rest);
        }
        quote_ = quote_.size() == 1 ? std::string_view() : quote_;
        return depth_ > 0 || !quote_.empty();
    }

private:
    /// These two return how many further characters they have read.
    std::size_t readCode(std::string_view rest) {
        if (rest.front() == '"' || rest.front() == '\'') {
            quote_ = rest.substr(0, rest.starts_with(std::string(3, rest.front())) ? 3 : 1);
            return quote_.size() - 1;
        }
        const std::string_view letter = rest.substr(0, 1);
        depth_ = std::max(depth_ + (contains("([{", letter) ? 1 : contains(")]}", letter) ? -1 : 0), 0);
        return 0;
    }
    std::size_t readString(std::string_view rest) {
        if (rest.starts_with(quote_))
            return std::exchange(quote_, {}).size() - 1;
        return rest.front() == '\\' ? 1 : 0;
    }

    std::string_view quote_;
    int depth_ = 0;
};

std::vector<Statement> statementsOf(const Lines& lines) {
    std::vector<Statement> statements;
    Continuation continuation;
    bool goesOn = false;
    for (std::size_t row = 0; row < lines.size(); ++row) {
        const std::string_view text = trim(lines[row]);
        if (!goesOn && (text.empty() || text.starts_with('#')))
            continue;
        if (!goesOn)
            statements.push_back({row, row, lines[row].find_first_not_of(" \t"), text});
        statements.back().last = row;
        goesOn = continuation.goesOnAfter(lines[row]);
    }
    return statements;
}

/// The first and the last statement of the innermost function around one, with its decorators.
std::pair<std::size_t, std::size_t> functionAround(const std::vector<Statement>& all, std::size_t inside) {
    std::size_t head = inside;
    while (all[head].start.starts_with('@') && head + 1 < all.size())
        ++head;
    for (std::size_t at = head; at-- > 0 && !all[head].isFunction();)
        head = all[at].indent < all[head].indent ? at : head;
    if (!all[head].isFunction())
        return {inside, inside};
    std::size_t last = head;
    while (last + 1 < all.size() && all[last + 1].indent > all[head].indent)
        ++last;
    while (head > 0 && all[head - 1].start.starts_with('@'))
        --head;
    return {head, last};
}

std::string onlyAround(const ir::Source& source, const std::set<int>& numbers) {
    const Lines lines = split(source.text, '\n');
    const std::vector<Statement> statements = statementsOf(lines);
    Lines kept;
    for (const int number : numbers) {
        const auto row = static_cast<std::size_t>(std::int64_t{number} - source.firstLine);
        const auto found = std::ranges::lower_bound(statements, row, {}, &Statement::last);
        if (found == statements.end() || found->first > row)
            continue;
        const auto [first, last] =
            functionAround(statements, static_cast<std::size_t>(found - statements.begin()));
        kept.resize(std::max(kept.size(), statements[last].last + 1));
        for (std::size_t at = statements[first].first; at <= statements[last].last; ++at)
            kept[at] = lines[at];
    }
    return kept.empty() ? "" : join(kept, "\n") + '\n';
}

} // namespace

void keepOnlyFunctionsUsed(ir::Program& program) {
    std::map<ir::SourceId, std::set<int>> numbers;
    for (const ir::Location& location : program.locations)
        numbers[location.source].insert(location.line);
    // A scripted model saves single functions already.
    for (ir::SourceId id = 1; id <= program.sources.size(); ++id)
        if (ir::Source& source = program.sources[id]; source.kind != ir::SourceKind::Saved)
            source.text = onlyAround(source, numbers[id]);
}

} // namespace fusescope::reports
