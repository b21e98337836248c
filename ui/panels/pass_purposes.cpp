#include "ui/widgets/naming.h"

namespace fusescope::ui {
namespace {

/// By a part of the pass's name, in any case. The first that fits is taken.
const std::initializer_list<std::pair<const char*, const char*>> purposes = {
    {"between passes", "What Inductor changed outside any pass that it names."},
    {"optimized ATen", "The graph after every FX pass, which Inductor lowers to loops."},
    {"partition",
     "Keeps the forward half of the joint graph, and chooses what to save and what to recompute."},
    {"noop", "Removes ops that give back their input, such as a needless clone or cast."},
    {"constant_fold", "Replaces tensors that hold one value throughout by that constant."},
    {"pass_pattern", "Replaces known patterns of ops by faster ones, such as fused attention or addmm."},
    {"reorder_for_locality", "Moves each op next to those that use it."},
    {"reinplace", "Turns ops back into in-place ones where nothing else needs their input."},
    {"replace_random", "Replaces random ops by Inductor's own, which can fuse."},
    {"move_constructors", "Makes small tensors on the GPU, where they would be made on the host and copied."},
    {"decompose_", "Rewrites a wrapper op as the ops that it stands for."},
    {"stable_sort", "Puts the nodes back in an order in which each follows its inputs."},
    {"Preoptimize", "The simple clean-ups that a function gets before any executor sees it."},
    {"PreviewDevices", "Fusescope's own step: it marks the profiled tensors as CUDA ones, so that the fuser "
                       "follows the GPU's rules."},
    {"InlineAutodiff",
     "Dissolves differentiable subgraphs too small to be worth a backward graph of their own."},
    {"CreateAutodiff",
     "Gathers ops with known derivatives into subgraphs, so that backward can be fused too."},
    {"Differentiate", "Derives a backward graph for a differentiable subgraph, and guards it."},
    {"AutogradZero", "Specializes a backward graph on which gradients were undefined while profiling."},
    {"Inline", "Replaces calls of functions and methods by their bodies."},
    {"Autocast", "Inserts the casts that autocast regions ask for."},
    {"ClearProfiling", "Forgets the types that an earlier plan observed."},
    {"LowerGradOf", "Turns a backward graph's checks for undefined gradients into plain branches."},
    {"ClearUndefinedness", "Forgets which tensors were known to be undefined."},
    {"RemoveExpands", "Removes explicit expansions that broadcasting would do anyway."},
    {"CanonicalizeOps",
     "Rewrites ops into the forms that later passes look for, such as chunks of constant size."},
    {"DeadCode", "Removes nodes whose results are unused and that have no side effects."},
    {"DecomposeOps", "Splits addmm and normalizations into simpler ops, whose pointwise parts may fuse."},
    {"ConstantPropagation",
     "Computes ops whose inputs are all constants, and drops branches that cannot be taken."},
    {"CommonSubexpression", "Computes a repeated expression once."},
    {"ConstantPooling", "Keeps one copy of each constant, at the top of the graph."},
    {"Peephole", "Applies small local simplifications, such as dropping x + 0 or a needless cast."},
    {"LowerSimpleTuples", "Removes tuples that are built only to be taken apart."},
    {"CheckInplace", "Refuses Python operators that work in place. It changes nothing."},
    {"Unroll", "Repeats the bodies of small loops, so that iterations can be optimized together."},
    {"RemoveListMutation", "Turns appends to a fresh list into the construction of that list."},
    {"SpecializeTypes", "Moves what the profile nodes saw onto the values' types, and removes those nodes."},
    {"RemoveProfil", "Removes the profile nodes that are left."},
    {"BatchMM", "Merges matmuls that share an operand or are summed into fewer, larger ones."},
    {"FuseAddRelu", "Merges an addition and the ReLU after it into one op."},
    {"RemoveTensorType", "Wipes the observed types outside groups, since only guards may rely on them."},
    {"FallbackFunction", "Turns each fallback into a function, which is profiled and optimized in its turn."},
    {"RedundantGuards", "Removes the guards that earlier guards already imply (PyTorch 1.5's design)."},
    {"InsertGuards", "Turns each profile node into a prim::Guard on the type it saw (PyTorch 1.5's design)."},
    {"BailOut", "Turns each guard into a prim::BailOut, which resumes in the unoptimized graph if it fails "
                "(PyTorch 1.5's design)."},
    {"Fus", "Gathers chains of pointwise ops into fusion groups, each behind a guard and with a fallback."},
    {"PrePass", "Runs the passes that extensions registered to come before fusion."},
    {"PostPass", "Runs the passes that extensions registered to come after fusion."},
};

} // namespace

QString passPurpose(const ir::Pass& pass) {
    switch (pass.stage) {
    case ir::Stage::Saved:
        return "The method as it is stored in the file, with calls of submodules not yet inlined.";
    case ir::Stage::Inlined:
        return "Every call replaced by its body: the graph that the executor starts from.";
    case ir::Stage::Profiling:
        return "What the first calls run. Each profile node records the tensors that pass through it.";
    case ir::Stage::Profiled:
        return "The same graph with the shapes and dtypes that were seen. Optimization starts here.";
    case ir::Stage::Optimized:
        return "What later calls run, for as long as its guards pass.";
    case ir::Stage::Dynamo:
        return "The tensor operations that Dynamo traced from the Python, in the model's own terms.";
    case ir::Stage::Autograd:
        return "The same in ATen's ops, decomposed and with no mutation, as AOTAutograd hands it to "
               "Inductor.";
    case ir::Stage::Scheduled:
        return "Inductor's loops and library calls, before its scheduler fuses any of them.";
    case ir::Stage::Eager:
        return "The ops of one step as PyTorch ran them, with each compiled graph as one node.";
    case ir::Stage::Step:
        break;
    }
    // Passes that the executor reports as one are named "A+B".
    QStringList sentences;
    for (const QString& name : qs(pass.name).split('+')) {
        const auto* found = std::find_if(purposes.begin(), purposes.end(), [&](const auto& each) {
            return name.contains(each.first, Qt::CaseInsensitive);
        });
        if (found != purposes.end())
            sentences << found->second;
    }
    return sentences.isEmpty() ? "A step of the compiler that Fusescope has no description for."
                               : sentences.join(' ');
}

} // namespace fusescope::ui
