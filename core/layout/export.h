#pragma once

#include "core/layout/draw.h"

#include <optional>
#include <ostream>

namespace fusescope::layout {

/// The whole scene as the window draws it, in a standalone SVG.
void writeSvg(const Scene& scene, const Marks& marks, const Palette& palette, std::ostream& out);

/// The scene's boxes and lines for Graphviz to lay out afresh. Open containers are clusters.
void writeDot(const Scene& scene, const Palette& palette, std::ostream& out);

/// A graph as the window first shows it, or with so many levels open.
std::shared_ptr<const Scene> layOut(const ir::Program& program, ir::GraphId graph,
                                    std::optional<int> levels = {}, const FoldOptions& options = {});

/// Text for an XML document. Bytes that are not UTF-8, and control characters, become U+FFFD.
std::string xmlText(std::string_view text);
/// "#1c222e", or "none".
std::string hexColor(Color color);

} // namespace fusescope::layout
