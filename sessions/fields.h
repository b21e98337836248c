#pragma once

#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "sessions/lists.h"
#include "sessions/tables.h"

#include <sqlite3.h>

#include <algorithm>
#include <utility>

namespace fusescope::sessions::format {

/// Spans let a small file describe huge graphs, so their nodes are limited, summed over the session.
inline constexpr std::int64_t maxGraphNodes = 200'000'000;

/// A later Fusescope may know more kinds of plan, pass or device than this one.
struct UnknownWord : std::runtime_error {
    using runtime_error::runtime_error;
};

/// What reading may still use up. A made-up file can share its pages and give its columns huge defaults, so
/// text and work are held to what a sound file of its size could need.
struct Allowance {
    explicit Allowance(std::int64_t fileBytes) : textBytes(4 * fileBytes), workUnits(1000 + fileBytes / 20) {}

    static constexpr int stepsPerUnit = 1000; ///< Of SQLite's virtual machine.
    std::int64_t graphNodes = maxGraphNodes;
    std::int64_t textBytes;
    std::int64_t workUnits;
};

/// One row's cells, read one after another into the fields that tables.h describes.
class Fields {
public:
    Fields(sqlite3_value** cells, Allowance& left) : next_(cells), left_(left) {}

    std::int64_t integer() { return sqlite3_value_int64(*next_++); }

    std::string_view text() {
        const auto* bytes = reinterpret_cast<const char*>(sqlite3_value_text(*next_));
        const auto size = static_cast<std::size_t>(sqlite3_value_bytes(*next_++));
        if ((left_.textBytes -= static_cast<std::int64_t>(size)) < 0)
            throw UserError("it yields more text than its file can hold");
        return bytes ? std::string_view(bytes, size) : std::string_view();
    }

    void operator()(const char*, ir::Snapshot& graph, Spans spans) {
        graph = decodeSpans(text(), spans.rows);
        if ((left_.graphNodes -= std::ssize(graph)) < 0)
            throw UserError(
                concat("the graphs hold more than the limit of ", formatCount(maxGraphNodes), " nodes"));
    }

    void operator()(const char*, std::string& field, When) { field += text(); }
    template <class Field, class... Mark>
    void operator()(const char* name, Field& field, Mark...) {
        if constexpr (std::is_same_v<Field, bool>)
            field = integer() != 0;
        else if constexpr (std::is_integral_v<Field>)
            field = narrow<Field>(name);
        else if constexpr (std::is_same_v<Field, run::EventKind>)
            field = static_cast<Field>(narrow<std::underlying_type_t<Field>>(name));
        else if constexpr (std::is_floating_point_v<Field>)
            field = sqlite3_value_double(*next_++);
        else if constexpr (std::is_same_v<Field, std::string>)
            field = text();
        else if constexpr (run::Spelled<Field>)
            field = spelled<Field>(name);
        else
            field = JsonList<Field>::decode(text());
    }

private:
    template <class Integer>
    Integer narrow(const char* name) {
        const std::int64_t value = integer();
        if (!std::in_range<Integer>(value))
            throw UserError(concat(name, " is out of range"));
        return static_cast<Integer>(value);
    }

    template <class Enum>
    Enum spelled(const char* name) {
        const auto known = run::spellings(Enum{});
        const bool isMissing = sqlite3_value_type(*next_) == SQLITE_NULL;
        const std::string_view written = text();
        const auto found = isMissing ? known.begin() : std::find(known.begin(), known.end(), written);
        if (found == known.end())
            throw UnknownWord(concat("a ", name, " called '", clipped(written, 40), '\''));
        return static_cast<Enum>(found - known.begin());
    }

    sqlite3_value** next_;
    Allowance& left_;
};

} // namespace fusescope::sessions::format
