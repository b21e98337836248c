#include "importers/torch_trace_records.h"

#include "core/ir/compile/text_graphs.h"
#include "core/support/byte_stream.h"
#include "importers/torch_trace.h"

#include <utility>

namespace fusescope::importers {
namespace {

constexpr std::size_t mostLineBytes = std::size_t{64} << 20;
constexpr std::size_t mostPayloadBytes = 4 * mostLineBytes;

std::string_view kindOfLine(std::string_view line) {
    const std::string_view kind = ir::textBetween(line, "] {\"", "\"");
    return kind == "artifact" ? ir::textBetween(line, "\"name\": \"", "\"") : kind;
}

class RecordReader {
public:
    RecordReader(const std::set<std::string, std::less<>>& kinds,
                 const std::function<void(const TraceRecord&)>& take)
        : kinds_(kinds), take_(take) {}

    void readLine(std::string_view line) {
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
        if (line.starts_with('\t')) {
            if (record_.payload.size() + line.size() > mostPayloadBytes)
                skipLine(line);
            if (!record_.kind.empty())
                record_.payload.append(line.substr(1)) += '\n';
            return;
        }
        finish();
        const std::string_view kind = kindOfLine(line);
        read.unreadable += kind.empty() && !line.empty() ? 1 : 0;
        if (kinds_.contains(kind))
            record_ = {std::string(kind),
                       nlohmann::json::parse(line.substr(line.find("] {") + 2), nullptr, false)};
    }

    /// For one that is too long, by its start. A record is left out with a line of its payload.
    void skipLine(std::string_view start) {
        if (!start.starts_with('\t'))
            finish();
        read.unreadable += !start.starts_with('\t') || !record_.kind.empty() ? 1 : 0;
        record_ = {};
    }

    void finish() {
        try {
            if (!record_.kind.empty())
                take_(record_);
        } catch (const nlohmann::json::exception&) {
            ++read.unreadable;
        }
        record_.kind.clear();
    }

    RecordsRead read;

private:
    const std::set<std::string, std::less<>>& kinds_;
    const std::function<void(const TraceRecord&)>& take_;
    TraceRecord record_;
};

} // namespace

bool startsAsTorchTrace(std::string_view text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    return line.starts_with('V') && line.find(".py:") < line.find("] {\"") && !kindOfLine(line).empty();
}

RecordsRead readTraceRecords(const std::filesystem::path& file,
                             const std::set<std::string, std::less<>>& kinds,
                             const std::function<void(const TraceRecord&)>& take,
                             const ImportProgress& progress) {
    constexpr std::size_t pieceBytes = 1 << 20;
    const auto fileBytes = static_cast<double>(std::filesystem::file_size(file));
    ByteStream stream(file);
    RecordReader reader(kinds, take);
    std::string text;
    bool isSkipping = false;
    for (std::size_t count = 1; count > 0;) {
        const std::size_t kept = text.size();
        text.resize(kept + pieceBytes);
        count = stream.read(&text[kept], pieceBytes);
        text.resize(kept + count);
        std::size_t start = 0;
        for (std::size_t end = text.find('\n', kept); end != text.npos;
             end = text.find('\n', start = end + 1))
            if (!std::exchange(isSkipping, false))
                reader.readLine(std::string_view(text).substr(start, end - start));
        text.erase(0, start);
        if (text.size() > mostLineBytes && !std::exchange(isSkipping, true))
            reader.skipLine(text);
        if (isSkipping)
            text.clear();
        progress(static_cast<double>(stream.position()) / std::max(fileBytes, 1.0));
    }
    reader.read.isCutShort = !text.empty() || isSkipping || !stream.damage().empty();
    if (!text.starts_with('\t')) // Otherwise the cut is in its payload.
        reader.finish();
    return reader.read;
}

} // namespace fusescope::importers
