#include "sessions/log/log_writer.h"

#include "core/run/spellings.h"
#include "sessions/tables.h"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

namespace fusescope::sessions {
namespace {

using Json = nlohmann::json;

template <class Field>
Json cellOf(const Field& field) {
    if constexpr (run::Spelled<Field>) {
        return run::nameOf(field);
    } else if constexpr (std::is_same_v<Field, ir::Attribute>) {
        return Json::array({field.name, field.value});
    } else if constexpr (std::is_same_v<Field, ir::Output>) {
        return Json::array({field.value, field.type});
    } else if constexpr (std::is_same_v<Field, run::Parameter>) {
        return Json::array({field.name, field.type, field.defaultValue});
    } else if constexpr (std::is_scalar_v<Field> || std::is_same_v<Field, std::string>) {
        return field;
    } else {
        Json list = Json::array();
        for (const auto& item : field)
            list.push_back(cellOf(item));
        return list;
    }
}

struct Line {
    Json cells;

    void operator()(const char* name, const auto& field, auto...) { cells[name] = cellOf(field); }
    std::string text() const { return cells.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }
};

} // namespace

LogWriter::LogWriter(const std::filesystem::path& folder)
    : file_(::open((folder / "log.jsonl").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
    if (file_ < 0)
        throw std::system_error(errno, std::generic_category(), folder);
}

LogWriter::~LogWriter() {
    ::close(file_);
}

void LogWriter::append(const std::string& lines) const {
    for (std::size_t done = 0; done < lines.size();) {
        const ssize_t count = ::write(file_, lines.data() + done, lines.size() - done);
        if (count < 0 && errno != EINTR)
            throw std::system_error(errno, std::generic_category(), "the log");
        done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
}

void LogWriter::commit(const run::Run& run) {
    const std::lock_guard lock(mutex_);
    Line fields{{{"table", "runs"}}};
    format::describeRun(fields, run);
    std::string lines = fields.text() + Line{{{"table", "environment"}, {"facts", run.environment}}}.text();
    format::forEachTable(run, [&](std::string_view table, const auto& rows, auto describe) {
        const bool canChange = table == "plans" || table == "guards";
        Id& written = written_[table];
        for (Id id = canChange ? 1 : written + 1; id <= rows.size(); ++id) {
            Line line{{{"table", table}}};
            describe(line, rows[id]);
            if (canChange && std::exchange(changeable_[{table, id}], line.text()) == line.text())
                continue;
            if (id <= written)
                line.cells["id"] = id;
            lines += line.text();
        }
        written = rows.size();
    });
    append(lines);
}

void LogWriter::restart() {
    append(Line{{{"table", "restart"}}}.text());
}

Id LogWriter::addInputs(const std::string& text) {
    const std::lock_guard lock(mutex_);
    append(Line{{{"table", "inputs"}, {"text", text}}}.text());
    return ++written_["inputs"];
}

void LogWriter::addError(run::CallId call, const std::string& text) {
    append(Line{{{"table", "call_errors"}, {"call_id", call}, {"error", text}}}.text());
}

void LogWriter::addPhase(const LoggedPhase& phase) {
    append(Line{{{"table", "phases"},
                 {"name", phase.name},
                 {"depth", phase.depth},
                 {"call_id", phase.call},
                 {"thread", phase.thread},
                 {"start_ns", phase.start},
                 {"end_ns", phase.end},
                 {"recording_ns", phase.recordingNs}}}
               .text());
}

void LogWriter::addOutcomes(const Table<run::GuardOutcome>& outcomes) {
    std::string lines;
    for (const run::GuardOutcome& outcome : outcomes) {
        Line line{{{"table", "guard_outcomes"}}};
        format::describeOutcome(line, outcome, {}, {}, {});
        lines += line.text();
    }
    append(lines);
}

} // namespace fusescope::sessions
