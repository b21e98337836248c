#include "core/analysis/common/rules.h"

#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

/// Whether the model rounds on purpose on the line that is to blame, which Inductor skips between fused ops.
bool roundsOnPurpose(const ir::Program& program, ir::NodeId node) {
    const ir::LocationId line = ir::userFrame(program, node);
    return line != 0 && std::ranges::any_of(program.versions, [&](const ir::Node& version) {
               const std::string_view dtype = ir::attribute(version, "dtype");
               return version.kind == "prims::convert_element_type" &&
                      (dtype == "torch.bfloat16" || dtype == "torch.float16") &&
                      ir::userFrame(program, version.id) == line;
           });
}

} // namespace

void blameCompiler(const Evidence& evidence, const run::Mismatch& mismatch, Finding& finding) {
    const std::string line = finding.source.empty() ? "those lines" : finding.source;
    const std::string keepOut = concat("Move ", line, " into a function under torch.compiler.disable");
    finding.title += mismatch.stage == "backend" ? " in the backend" : " in " + mismatch.stage;
    if (mismatch.stage == "Dynamo") {
        finding.message += " Dynamo is to blame: its graphs differ even when they run op by op.";
        finding.advice = concat("Look at or just before ", line,
                                " for Python that behaves differently while it is traced, such as "
                                "torch.compiler.is_compiling() or a value that Dynamo froze. Put it in a "
                                "function under torch.compiler.disable.");
    } else if (mismatch.stage == "AOTAutograd") {
        finding.message += " AOTAutograd is to blame: Dynamo's graphs agree, and differ once they are "
                           "decomposed into ATen's ops.";
        finding.advice =
            concat(keepOut, ". If a custom operator is called at or before it, check that with "
                            "torch.library.opcheck: one that changes an input must say so in mutates_args.");
    } else if (mismatch.stage == "Inductor") {
        finding.message +=
            " Inductor is to blame: the graphs that it was given agree when ATen's ops run them.";
        finding.advice =
            roundsOnPurpose(evidence.program, mismatch.node)
                ? concat("Inductor drops a rounding to half precision whose result is widened again. ",
                         "To keep it, do the rounding in a function under torch.compiler.disable. On a GPU, "
                         "setting emulate_precision_casts = True and pattern_matcher = False in "
                         "torch._inductor.config keeps it too.")
                : keepOut + ", and send a bundle to PyTorch.";
    } else {
        finding.advice = concat("Write ", line,
                                " another way, or keep it out of what is compiled, and tell that "
                                "compiler's makers.");
    }
    if (mismatch.node != 0)
        finding.message += concat(" The first op to differ is ", evidence.kindOf(mismatch.node),
                                  evidence.at(mismatch.node), '.');
    else if (mismatch.location != 0)
        finding.message += concat(" The results first differ at ", line, '.');
    if (!mismatch.pass.empty())
        finding.message += concat(" The pass ", mismatch.pass, " brings the difference.");
    if (mismatch.group != 0) {
        const ir::Group& group = evidence.program.groups[mismatch.group];
        finding.nodes.insert(finding.nodes.begin(), group.node);
        finding.message +=
            concat(mismatch.pass.empty() ? " The first kernel to write something else is group "
                                         : " It ends up in group ",
                   mismatch.group, " (", group.kernel, ").");
    }
}

} // namespace fusescope::analysis::rules
