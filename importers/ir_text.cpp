#include "importers/ir_text.h"

#include "core/ir/torchscript/nvfuser_dumps.h"
#include "core/ir/torchscript/parser.h"
#include "core/support/byte_stream.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "importers/file_kind.h"
#include "importers/importers.h"
#include "importers/named_kernels.h"
#include "importers/torch_logs.h"

#include <poll.h>
#include <unistd.h>

namespace fusescope::importers {
namespace {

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
    const std::string bytes = readWhole([&](std::string& piece) {
        // The wait is in short spells, so that `progress` can end it.
        for (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, 200) <= 0;)
            progress(0);
        const ssize_t count = ::read(STDIN_FILENO, piece.data(), piece.size());
        if (count < 0)
            throw UserError(std::generic_category().message(errno));
        return static_cast<std::size_t>(count);
    });
    TextDecoder decoder;
    std::string text = decoder.decode(bytes);
    if (!decoder.damage().empty())
        throw UserError(decoder.damage());
    return text;
}

} // namespace

run::Run runOfText(std::string text, const ImportProgress& progress, const std::string& name) {
    requireWithinLimit(text.size());
    if (startsAsTrace(trim(text)) || text.starts_with("\x1f\x8b") || text.starts_with("SQLite format 3") ||
        text.starts_with("PK\3\4"))
        throw UserError("only IR text and logs are read this way. Save a trace, a session or a model as a "
                        "file, and open that");
    if (holdsTorchLogs(text) && !ir::looksLikeIrText(text)) {
        run::Run run = runOfTorchLogs(text);
        run.name = name;
        return run;
    }
    const std::vector<ir::Group> dumps = ir::takeNvFuserDumps(text);
    ir::ParsedText parsed = ir::parseText(std::move(text), progress);
    run::Run run{.name = name,
                 .frontend = run::Frontend::TorchScript,
                 .origin = parsed.isLog ? run::Origin::Log : run::Origin::Text,
                 .device = run::Device::Imported,
                 .outcome = run::Outcome::Completed};
    run.environment["source"] = parsed.isLog ? "JIT log" : "IR text";
    for (std::string& warning : parsed.warnings)
        run.warnings.add(std::move(warning));
    run.program = std::move(parsed.program);
    linkPrintedGroups(run, dumps);
    return run;
}

run::Run importIrText(const std::filesystem::path& file, const ImportProgress& progress) {
    if (file == standardInput)
        return runOfText(readStandardInput(progress), progress);
    requireWithinLimit(std::filesystem::file_size(file));
    ByteStream stream(file);
    std::string text = readWhole([&](std::string& piece) { return stream.read(piece.data(), piece.size()); });
    if (!stream.damage().empty())
        throw UserError(stream.damage());
    return runOfText(std::move(text), progress, file.filename());
}

} // namespace fusescope::importers
