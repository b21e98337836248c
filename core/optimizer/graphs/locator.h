#pragma once

#include "core/optimizer/graphs/source_table.h"
#include "core/optimizer/graphs/tags.h"

#include <unordered_map>

#include <torch/csrc/jit/api/module.h>

namespace fusescope::optimizer {

/// Adds a module and those inside it, and returns its id. `row` has its parent and its name.
ir::ModuleId addModules(const jit::Module& module, ir::Module row, ir::Program& program);

/// Finds a node's Python stack and module. The program's modules must be filled in first.
class Locator {
public:
    explicit Locator(ir::Program& program);

    /// Notes on every method call reachable from `graph` which module it calls. LibTorch's own record
    /// has the last attribute only, which cannot tell `encoder.0` from `decoder.0`.
    static void tagReceivers(jit::Graph& graph);

    /// The module that the graphs from now on are methods of, which may have been added since.
    void setRoot(ir::ModuleId module);
    /// `call` is the node that this one was inlined from, or 0.
    ir::NodeIdentity locate(const jit::Node& node, ir::NodeId call);

    /// Whether any node's source was a tracer's stack.
    bool sawTrace() const { return sawTrace_; }

private:
    ir::LocationId frameAt(const jit::SourceRange& range, ir::LocationId caller, const std::string& function);
    ir::LocationId textFrame(const jit::SourceRange& range, ir::SourceKind kind, ir::LocationId caller,
                             const std::string& function);
    ir::ModuleId descend(ir::ModuleId module, const std::vector<std::string>& path) const;

    const ir::Program& program_;
    SourceTable table_;
    std::map<std::pair<ir::ModuleId, std::string>, ir::ModuleId> children_;
    // Keyed by pointers that keep their Source alive, so that no address is reused.
    std::unordered_map<std::shared_ptr<jit::Source>, ir::SourceId> sources_;
    std::unordered_map<std::shared_ptr<jit::Source>, ir::LocationId> tracedStacks_;
    ir::ModuleId root_ = 1;
    ir::ModuleId modulesSeen_ = 0;
    bool sawTrace_ = false;
};

} // namespace fusescope::optimizer
