#include "reports/data/export.h"

#include "core/layout/export.h"
#include "core/support/error.h"

namespace fusescope::reports {

#ifdef FUSESCOPE_HAS_LAYOUT
void exportGraph(const ir::Program& program, ir::GraphId graph, std::optional<int> levels, bool plumbing,
                 bool isSvg, std::ostream& out) {
    const auto scene = layout::layOut(program, graph, levels, {plumbing});
    isSvg ? layout::writeSvg(*scene, {}, {}, out) : layout::writeDot(*scene, {}, out);
}
#else
void exportGraph(const ir::Program&, ir::GraphId, std::optional<int>, bool, bool, std::ostream&) {
    throw UserError("This build has no Graphviz, so it cannot draw graphs. Copy the session to a machine "
                    "with a full build, or print the graph with `fusescope show`.");
}
#endif

} // namespace fusescope::reports
