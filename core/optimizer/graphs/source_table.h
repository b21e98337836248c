#pragma once

#include "core/ir/program.h"

#include <map>
#include <string_view>
#include <tuple>

namespace fusescope::optimizer {

/// Adds sources and stack frames to a program, each once.
class SourceTable {
public:
    explicit SourceTable(ir::Program& program) : program_(program) {}

    ir::SourceId source(ir::Source wanted);
    ir::LocationId frame(const ir::Location& wanted);

    /// The frames of a stack as the tracer prints it, innermost first: "model.py(12): forward". Returns the
    /// innermost, or 0 if the text is no such stack. PyTorch's own call wrappers are left out.
    ir::LocationId tracedStack(std::string_view text);
    /// Whether the text of some frame outside PyTorch is at hand.
    bool hasUserText(ir::LocationId innermost) const;

private:
    ir::SourceId fileOnDisk(const std::string& path);

    ir::Program& program_;
    std::map<std::tuple<std::string, int, std::size_t>, ir::SourceId> sources_;
    std::map<std::string, ir::SourceId> files_;
    std::map<std::tuple<ir::LocationId, ir::SourceId, int, std::string>, ir::LocationId> frames_;
};

} // namespace fusescope::optimizer
