#include "sessions/import/ir_text.h"

#include "core/ir/parser.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/byte_stream.h"
#include "sessions/file_kind.h"
#include "sessions/import/importers.h"

#include <iconv.h>
#include <poll.h>
#include <unistd.h>

namespace fusescope::sessions {
namespace {

/// PowerShell writes UTF-16 when a program's output is sent to a file. Damage ends the text.
std::string asUtf8(std::string text) {
    if (!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"))
        return text;
    iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1))
        return text;
    std::string converted(text.size() / 2 * 3, '\0');
    char* from = text.data();
    char* to = converted.data();
    std::size_t left = text.size();
    std::size_t room = converted.size();
    ::iconv(converter, &from, &left, &to, &room);
    ::iconv_close(converter);
    converted.resize(converted.size() - room);
    return converted;
}

void requireWithinLimit(std::uintmax_t bytes) {
    if (bytes > maxTextBytes)
        throw UserError(concat("it is longer than the limit of ", formatBytes(maxTextBytes),
                               " for IR text. Log fewer passes or calls"));
}

/// `read` fills a buffer, and returns 0 at the end.
template <class Read>
std::string readWhole(const Read& read) {
    std::string text;
    std::string piece(1 << 16, '\0');
    while (const std::size_t count = read(piece)) {
        requireWithinLimit(text.size() + count);
        text.append(piece, 0, count);
    }
    return text;
}

std::string readStandardInput(const ImportProgress& progress) {
    return readWhole([&](std::string& piece) {
        // The wait is in short spells, so that `progress` can end it.
        for (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, 200) <= 0;)
            progress(0);
        const ssize_t count = ::read(STDIN_FILENO, piece.data(), piece.size());
        if (count < 0)
            throw UserError(std::generic_category().message(errno));
        return static_cast<std::size_t>(count);
    });
}

} // namespace

bool startsAsIrText(std::string_view head) {
    const std::string text = asUtf8(std::string(head));
    return text.find('\0') == std::string::npos && ir::looksLikeIrText(text);
}

profiler::Run runOfText(std::string text, const ImportProgress& progress, const std::string& name) {
    requireWithinLimit(text.size());
    if (startsAsTrace(trim(text)) || text.starts_with("\x1f\x8b") || text.starts_with("SQLite format 3") ||
        text.starts_with("PK\3\4"))
        throw UserError("only IR text and logs are read this way. Save a trace, a session or a model as a "
                        "file, and open that");
    ir::ParsedText parsed = ir::parseText(asUtf8(std::move(text)), progress);
    profiler::Run run{
        .name = name, .device = profiler::Device::Imported, .outcome = profiler::Outcome::Completed};
    run.environment["source"] = parsed.isLog ? "JIT log" : "IR text";
    for (std::string& warning : parsed.warnings)
        run.warnings.add(std::move(warning));
    run.program = std::move(parsed.program);
    return run;
}

profiler::Run importIrText(const std::filesystem::path& file, const ImportProgress& progress) {
    if (file == standardInput)
        return runOfText(readStandardInput(progress), progress);
    requireWithinLimit(std::filesystem::file_size(file));
    ByteStream stream(file);
    std::string text = readWhole([&](std::string& piece) { return stream.read(piece.data(), piece.size()); });
    if (stream.isDamaged())
        throw UserError("its packed data is damaged. Copy it again");
    return runOfText(std::move(text), progress, file.filename());
}

} // namespace fusescope::sessions
