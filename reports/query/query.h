#pragma once

#include "sessions/session.h"

#include <atomic>
#include <variant>

/// Read-only SQL over a session's tables and the computed ones: see docs/query.md.
namespace fusescope::reports {

using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;
/// Empty for NULL.
std::string textOf(const Cell& cell);

struct QueryColumn {
    /// What its numbers are the ids of, by its name or the column that it comes from.
    enum class Names { Nothing, Run, Event, Node, Call };
    std::string name;
    Names names = Names::Nothing;
};

/// Whoever takes a query's answer.
struct QueryReader {
    std::function<void(const std::vector<QueryColumn>&)> columns;
    /// Returns false when it wants no more.
    std::function<bool(const std::vector<Cell>&)> row;
};

/// Any thread may ask, and one waits for another. The session must outlive it.
class SessionQueries {
public:
    explicit SessionQueries(const sessions::Session& session);
    ~SessionQueries();

    /// Runs one statement. Throws UserError for any that is wrong or would change something. Once `stop` is
    /// set it returns early.
    void ask(const std::string& sql, const QueryReader& reader, const std::atomic<bool>& stop = {}) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// As a table, or as a JSON array with an object for each row.
void printQuery(const sessions::Session& session, const std::string& sql, bool asJson, std::ostream& out);

} // namespace fusescope::reports
