#include "reports/text/memory.h"

#include "core/analysis/memory/plan_memory.h"
#include "core/ir/node_names.h"
#include "core/support/text.h"
#include "reports/text/text_table.h"

#include <algorithm>

namespace fusescope::reports {
namespace {

constexpr std::size_t mostHolders = 10;
constexpr std::size_t mostPlansWithMemory = 3;
constexpr std::size_t mostSaved = 5;

void printHolders(const run::Run& run, const analysis::MemoryMoment& moment, std::ostream& out) {
    const std::vector<analysis::Holder> holders = analysis::holdersOf(run, moment.alive);
    const bool hasModules =
        std::ranges::any_of(holders, [](const auto& each) { return !each.module.empty(); });
    const auto cells = [&](std::vector<std::string> all) {
        if (!hasModules)
            all.erase(all.begin() + 5);
        return all;
    };
    TextTable table(cells({"Size>", "Tensors>", "Kind", "Line", "Op", "Module", "Kept by"}));
    for (const analysis::Holder& holder : std::span(holders).first(std::min(holders.size(), mostHolders))) {
        const run::Allocation& largest = *holder.blocks.front();
        table.add(
            cells({formatMemory(holder.bytes), largest.isRest ? "" : formatCount(std::ssize(holder.blocks)),
                   lowerCase(analysis::wordsFor(holder.kind).label), holder.source, holder.op, holder.module,
                   analysis::keeperOf(run, largest)}));
    }
    if (holders.size() > mostHolders) {
        std::int64_t bytes = 0;
        std::int64_t tensors = 0;
        for (const analysis::Holder& holder : std::span(holders).subspan(mostHolders)) {
            bytes += holder.bytes;
            tensors += std::ssize(holder.blocks);
        }
        table.add({formatMemory(bytes), formatCount(tensors), "smaller ones"});
    }
    table.print(out);
}

void printPlanMemory(const ir::Program& program, std::ostream& out) {
    std::vector<std::pair<ir::PlanId, analysis::PlanMemory>> plans;
    for (ir::PlanId id = 1; id <= program.plans.size() && !program.tensors.empty(); ++id)
        if (analysis::PlanMemory own(program, id); !own.empty())
            plans.emplace_back(id, std::move(own));
    std::ranges::stable_sort(plans, std::greater(), [](const auto& each) {
        return std::pair(each.second.saved.bytes, each.second.allocated.bytes);
    });
    for (const auto& [id, plan] : std::span(plans).first(std::min(plans.size(), mostPlansWithMemory))) {
        printWrapped(concat("Plan ", id, ", ", ir::compiledPlanTitle(program, id), ": ", plan.inWords()), out,
                     2);
        for (const ir::PlanTensor* tensor :
             std::span(plan.saved.rows).first(std::min(plan.saved.rows.size(), mostSaved)))
            printWrapped(
                concat("Saved: ", formatMemory(tensor->bytes), ", ", analysis::originOf(program, *tensor)),
                out, 4);
    }
}

} // namespace

void printMemory(const run::Run& run, std::ostream& out) {
    const std::vector<int> devices = analysis::memoryDevicesOf(run);
    if (devices.empty() && run.program.tensors.empty())
        return;
    out << "\nMemory\n";
    for (const int device : devices) {
        const analysis::MemoryUse use = analysis::memoryUseOf(run, device);
        printWrapped(concat(use.headline(run), " The peak has ", use.peak.kindsInWords(), '.'), out, 2);
        if (device == devices.front())
            printHolders(run, use.peak, out);
    }
    printPlanMemory(run.program, out);
}

} // namespace fusescope::reports
