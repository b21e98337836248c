#include "app/cli/graph_export.h"

#include "core/support/error.h"

#ifdef FUSESCOPE_HAS_LAYOUT

#include "app/cli/lookup.h"
#include "core/layout/export.h"

#include <charconv>

namespace fusescope::app {
namespace {

std::optional<int> parseLevels(const std::string& text) {
    if (text.empty())
        return std::nullopt;
    if (text == "all")
        return layout::OpenState::everything;
    int levels = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, levels).ptr != end || levels < 0)
        throw UserError("--open takes a number of levels from 0, or all, not \"" + text + "\".");
    return std::min(levels, layout::OpenState::everything - 1);
}

} // namespace

void writeGraph(const ir::Program& program, const CommandLine& line, std::ostream& out) {
    const auto scene =
        layout::layOut(program, findPass(program, line).graph, parseLevels(line.open), {line.plumbing});
    if (line.format == "svg")
        layout::writeSvg(*scene, {}, {}, out);
    else
        layout::writeDot(*scene, {}, out);
}

} // namespace fusescope::app

#else

void fusescope::app::writeGraph(const ir::Program& /*program*/, const CommandLine& /*line*/,
                                std::ostream& /*out*/) {
    throw UserError("This build has no Graphviz, so it cannot draw graphs. Copy the session to a machine "
                    "with a full build, or print the graph with `fusescope show`.");
}

#endif
