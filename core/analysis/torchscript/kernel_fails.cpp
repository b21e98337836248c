#include "core/analysis/torchscript/rules.h"

#include "core/analysis/facts/fusion_summary.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {

void kernelFails(const Evidence& evidence, Findings& findings) {
    std::set<ir::Graph::Index> places; // A fallback compiles the same lines again.
    for (ir::GroupId id = 1; id <= evidence.program.groups.size(); ++id) {
        const ir::Group& group = evidence.program.groups[id];
        const std::string fault = kernelFault(evidence.program, id);
        if (fault.empty() || !places.insert(evidence.saved.originOf(group.node)).second)
            continue;
        std::set<std::string_view> names;
        for (const std::string& op : group.ops)
            names.insert(ir::unqualified(op));
        findings.push_back({
            .code = "kernel-fails",
            .title = concat("Fusion group ", id, " cannot be compiled for a GPU"),
            .message = concat("On a GPU, call ", group.call, " raises when it compiles group ", id,
                              evidence.at(group.node), ". ", fault, fault.ends_with('.') ? "" : ".",
                              evidence.run.device == run::Device::Preview
                                  ? " This preview ran its ops one by one instead."
                                  : ""),
            .advice =
                concat("Keep its ops out of every group with PYTORCH_TENSOREXPR_DONT_FUSE=", join(names, ":"),
                       ", or turn fusion off with torch._C._jit_override_can_fuse_on_gpu(False)."),
            .isFailure = true,
            .plan = group.plan,
            .nodes = {group.node},
            .call = group.call,
        });
    }
}

} // namespace fusescope::analysis::rules
