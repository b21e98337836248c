#include "importers/nsight_csv.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/run_assembler.h"
#include "importers/trace_event.h"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <map>
#include <optional>

namespace fusescope::importers {
namespace {

using Cells = std::vector<std::string>;

/// Nsight Compute quotes every cell, and a spreadsheet only those that need it.
Cells cellsOf(std::string_view line, char separator) {
    std::istringstream in{std::string(line)};
    Cells cells;
    do {
        std::string& cell = cells.emplace_back();
        for (std::string piece; in.peek() == '"' && in >> std::quoted(piece, '"', '\0');)
            cell += piece + (in.peek() == '"' ? "\"" : "");
        std::string rest;
        std::getline(in, rest, separator);
        cell += trim(rest);
    } while (in.good());
    return cells;
}

/// What separates its cells, if the line is a header.
std::optional<char> separatorOfHeader(std::string_view line) {
    for (const char separator : contains(line, "Kernel Name") ? std::string_view(",;\t") : "")
        if (const Cells cells = cellsOf(line, separator);
            std::ranges::count(cells, "Kernel Name") > 0 && std::ranges::any_of(cells, [](const auto& cell) {
                return cell == "ID" || cell == "Metric Name" || contains(cell, "__");
            }))
            return separator;
    return std::nullopt;
}

/// Numbers are in the user's locale, which the file does not name, so each is asked what it shows of that.
class DecimalMark {
public:
    void hear(const std::string& number, std::string_view unit) {
        const std::size_t last = number.find_last_of(".,");
        if (last == std::string::npos)
            return;
        const std::size_t first = number.find_first_of(".,");
        const char mark = number[last];
        const char other = mark == '.' ? ',' : '.';
        const std::size_t digits = std::min(number.find_first_not_of("0123456789", last + 1), number.size());
        const bool couldGroup = digits - last == 4 && first <= 3 && number.front() != '0' && unit != "%";
        if (number[first] != mark || (first == last && !couldGroup))
            shown_.try_emplace(mark, number);
        else if (first != last)
            shown_.try_emplace(other, number);
        else if (unit == "ns" || unit == "nsecond" ||
                 unit == "inst") // One launch has whole numbers of these.
            byUnit_ = other;
        else
            doubtful_ = {mark, concat(number, ' ', unit)};
    }

    /// Nsight Compute chooses units in which a number stays under a thousand, so a doubt is settled that way.
    char settle(std::string& doubt) const {
        if (shown_.size() > 1)
            throw UserError(concat("its numbers are written in two ways, as in ", shown_.at('.'), " and ",
                                   shown_.at(','), ". Export it again, without a spreadsheet in between"));
        if (!shown_.empty() || byUnit_ != 0)
            return shown_.empty() ? byUnit_ : shown_.begin()->first;
        if (!doubtful_.second.empty())
            doubt =
                concat("Nothing in the file says whether the mark in ", doubtful_.second,
                       " is a decimal one or stands between thousands. It was read as a decimal one. With "
                       "ncu --print-units base there is no such doubt.");
        return doubtful_.first;
    }

private:
    std::map<char, std::string> shown_; ///< Each mark that some number proves to be the decimal one.
    char byUnit_ = 0;
    std::pair<char, std::string> doubtful_{'.', ""};
};

double valueOf(std::string_view number, char decimalMark) {
    std::string digits;
    for (const char letter : number)
        if (isDigit(letter) || letter == decimalMark || contains("eE+-", std::string_view(&letter, 1)))
            digits += letter == decimalMark ? '.' : letter;
    double value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
}

class TableReader {
public:
    explicit TableReader(bool (*isWanted)(std::string_view)) : isWanted_(isWanted) {}

    void read(std::string_view line) {
        if (const std::optional<char> separator = separatorOfHeader(line)) {
            header_ = cellsOf(line, separator_ = *separator);
            positions_.clear();
            units_.clear();
            return;
        }
        // The program's own output may lie between the rows, and the last may be cut short.
        if (header_.empty() || line.starts_with("==") || std::ranges::count(line, '"') % 2 == 1)
            return;
        cells_ = cellsOf(line, separator_);
        const bool hasId = std::ranges::count(header_, "ID") > 0;
        if (cells_.size() > 1 && cell("Kernel Name").empty() && cell("ID").empty() && units_.empty())
            units_ = cells_;
        if (cell("Kernel Name").empty() ||
            (hasId ? !wholeNumber(cell("ID")) : cells_.size() != header_.size()))
            return;
        // Without ids, a metric's second reading is of its kernel's second launch.
        const std::string id =
            hasId ? concat(cell("Process ID"), ' ', cell("ID"))
                  : concat(++seen_[concat(cell("Kernel Name"), cell("Section Name"), cell("Metric Name"))]);
        const auto [position, isNew] = positions_.try_emplace({id, cell("Kernel Name")}, launches_.size());
        if (isNew)
            launches_.push_back({cell("Kernel Name"), toCount(std::strtol(cell("CC").c_str(), nullptr, 10))});
        note(position->second, cell("Metric Name"), cell("Metric Unit"), cell("Metric Value"));
        for (std::size_t at = 0; at < std::min({header_.size(), cells_.size(), units_.size()}); ++at)
            note(position->second, header_[at], units_[at], cells_[at]);
    }

    CounterTable finish() {
        CounterTable table;
        const char mark = mark_.settle(table.doubt);
        for (const auto& [launch, metric, unit, number] : numbers_)
            launches_[launch].readings.push_back({metric, unit, valueOf(number, mark)});
        table.launches = std::move(launches_);
        return table;
    }

private:
    std::string cell(std::string_view name) const {
        const auto at = static_cast<std::size_t>(std::ranges::find(header_, name) - header_.begin());
        return at < std::min(header_.size(), cells_.size()) ? cells_[at] : std::string();
    }

    void note(std::size_t launch, const std::string& metric, const std::string& unit,
              const std::string& number) {
        if (!isWanted_(metric) || std::ranges::none_of(number, isDigit))
            return;
        mark_.hear(number, metric.ends_with(".avg") ? "" : unit);
        numbers_.emplace_back(launch, metric, unit, number);
    }

    bool (*isWanted_)(std::string_view);
    char separator_ = ',';
    Cells header_;
    Cells units_;
    Cells cells_;
    std::map<std::string, int> seen_;
    std::map<std::pair<std::string, std::string>, std::size_t> positions_; ///< Of launches, by id and kernel.
    std::vector<ProfiledLaunch> launches_;
    std::vector<std::tuple<std::size_t, std::string, std::string, std::string>> numbers_;
    DecimalMark mark_;
};

} // namespace

bool holdsCounters(std::string_view text) {
    return contains(text, "Kernel Name") && std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
               return separatorOfHeader(line).has_value();
           });
}

CounterTable readCounterTable(std::string_view text, bool (*isWanted)(std::string_view metric)) {
    TableReader reader(isWanted);
    for (const std::string_view line : split(text, '\n'))
        reader.read(line);
    return reader.finish();
}

} // namespace fusescope::importers
