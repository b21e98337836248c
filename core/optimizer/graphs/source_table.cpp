#include "core/optimizer/graphs/source_table.h"

#include "core/support/text.h"

#include <charconv>
#include <filesystem>
#include <fstream>
#include <optional>

namespace fusescope::optimizer {
namespace {

constexpr std::uintmax_t maxSourceBytes = 1'000'000;

struct TracedFrame {
    std::string path;
    int line = 0;
    std::string function;
};

std::optional<TracedFrame> parseFrame(std::string_view text) {
    const auto close = text.rfind("): ");
    const auto open = text.rfind('(', close);
    if (close == std::string_view::npos || open == std::string_view::npos)
        return std::nullopt;
    TracedFrame frame{.path = std::string(text.substr(0, open)),
                      .function = std::string(text.substr(close + 3))};
    if (std::from_chars(text.data() + open + 1, text.data() + close, frame.line).ptr != text.data() + close ||
        frame.line == 0)
        return std::nullopt;
    return frame;
}

bool isPyTorch(std::string_view path) {
    return contains(path, "-packages/torch/");
}

} // namespace

ir::SourceId SourceTable::source(ir::Source wanted) {
    ir::SourceId& id = sources_[{wanted.path, wanted.firstLine, std::hash<std::string>{}(wanted.text)}];
    if (id == 0)
        id = program_.sources.add(std::move(wanted));
    return id;
}

ir::LocationId SourceTable::frame(const ir::Location& wanted) {
    ir::LocationId& id = frames_[{wanted.caller, wanted.source, wanted.line, wanted.function}];
    if (id == 0)
        id = program_.locations.add(wanted);
    return id;
}

ir::LocationId SourceTable::tracedStack(std::string_view text) {
    std::vector<TracedFrame> frames;
    for (const std::string_view line : split(trim(text), '\n')) {
        auto parsed = parseFrame(line);
        if (!parsed)
            return 0;
        if (parsed->path.ends_with("torch/jit/_trace.py"))
            break; // What lies further out is the script that did the tracing.
        if (!parsed->path.ends_with("torch/nn/modules/module.py"))
            frames.push_back(std::move(*parsed));
    }
    ir::LocationId location = 0;
    for (auto outer = frames.rbegin(); outer != frames.rend(); ++outer)
        location = frame({location, fileOnDisk(outer->path), outer->line, outer->function});
    return location;
}

bool SourceTable::hasUserText(ir::LocationId innermost) const {
    for (ir::LocationId id = innermost; id != 0; id = program_.locations[id].caller) {
        const ir::Source& file = program_.sources[program_.locations[id].source];
        if (!file.text.empty() && !isPyTorch(file.path))
            return true;
    }
    return false;
}

ir::SourceId SourceTable::fileOnDisk(const std::string& path) {
    ir::SourceId& id = files_[path];
    if (id != 0)
        return id;
    ir::Source file{.kind = ir::SourceKind::Missing, .path = path};
    std::error_code unreadable;
    // The model names these files, so only Python source may end up in a session that gets shared.
    if (path.ends_with(".py") && !isPyTorch(path) &&
        std::filesystem::file_size(path, unreadable) <= maxSourceBytes) {
        std::ifstream in(path, std::ios::binary);
        file.text.assign(std::istreambuf_iterator<char>(in), {});
        if (!file.text.empty())
            file.kind = ir::SourceKind::Disk;
    }
    return id = source(std::move(file));
}

} // namespace fusescope::optimizer
