#include "core/ir/running_modules.h"

#include "core/ir/source.h"

namespace fusescope::ir {

RunningModules::RunningModules(const Program& program) : program_(program) {
    for (ModuleId id = 1; id <= program.modules.size(); ++id)
        children_[{program.modules[id].parent, program.modules[id].name}] = id;
}

ModuleId RunningModules::of(NodeId node, NodeId graph) {
    const auto [known, isNew] = known_.try_emplace({node, graph});
    if (isNew) {
        const ModuleId traced = moduleOf(program_, node);
        const ModuleId running = graph != 0 ? program_.nodes[graph].module : 0;
        const bool isOwn =
            running == 0 || (traced != 0 && commonModule(program_, running, traced) == running);
        known->second = std::max(isOwn ? traced : counterpart(traced, running), 1);
    }
    return known->second;
}

ModuleId RunningModules::counterpart(ModuleId traced, ModuleId running) const {
    if (traced == 0 || program_.modules[traced].type == program_.modules[running].type)
        return running;
    const ModuleId parent = counterpart(program_.modules[traced].parent, running);
    const auto child = children_.find({parent, program_.modules[traced].name});
    return child != children_.end() ? child->second : parent;
}

} // namespace fusescope::ir
