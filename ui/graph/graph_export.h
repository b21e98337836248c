#pragma once

#include "importers/output.h"

#include <QString>

namespace fusescope::ui {

class GraphView;

/// Svg, Png or Dot.
using GraphFormat = importers::OutputKind;

/// The whole graph, opened and marked as the view has it. A PNG that would be too large holds only the
/// part in sight. Throws UserError, and then leaves an existing file as it was.
void exportGraph(const GraphView& view, GraphFormat format, const QString& path);
/// Asks for the file, and reports a failure.
void askAndExportGraph(GraphView& view, GraphFormat format);

} // namespace fusescope::ui
