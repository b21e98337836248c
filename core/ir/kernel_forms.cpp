#include "core/ir/kernel_forms.h"

#include <algorithm>
#include <array>

namespace fusescope::ir {

std::vector<KernelForm> formsOf(const Group& group, const KernelBuild* build) {
    const auto stage = [build](std::string_view name) -> std::string_view {
        if (build == nullptr)
            return {};
        const auto found = std::ranges::find(build->stages, name, &Attribute::name);
        return found == build->stages.end() ? std::string_view() : found->value;
    };
    const std::string_view label = labelOf(group.language);
    if (group.language == Language::Cpp)
        return {{"source", label, ".cpp", group.source}};
    const KernelForm ptx{"ptx", "PTX", ".ptx", build != nullptr ? build->ptx : std::string_view()};
    const KernelForm sass{"sass", "SASS", ".sass", stage("sass")};
    if (group.language == Language::Cuda)
        return {{"source", label, ".cu", group.source},
                {"loops", "Loop nest", ".txt", group.loopNest},
                ptx,
                sass};
    return {{"source", label, ".py", group.source},
            {"ttir", "TTIR", ".ttir", stage("ttir")},
            {"ttgir", "TTGIR", ".ttgir", stage("ttgir")},
            ptx,
            sass};
}

std::vector<const KernelBuild*> buildsOf(const Program& program, GroupId group) {
    const std::string& source = program.groups[group].source;
    GroupId owner = std::ranges::count(program.builds, group, &KernelBuild::group) > 0 ? group : 0;
    std::vector<const KernelBuild*> builds;
    for (const KernelBuild& build : program.builds) {
        if (owner == 0 && !source.empty() && program.groups[build.group].source == source)
            owner = build.group;
        if (build.group == owner)
            builds.push_back(&build);
    }
    return builds;
}

std::string_view matrixInstruction(std::string_view sass) {
    for (std::size_t at = sass.find("MMA"); at != sass.npos; at = sass.find("MMA", at + 1)) {
        const std::size_t start = sass.find_last_of(" \t\n", at) + 1;
        const std::string_view word = sass.substr(start, sass.find_first_of(" \t\n;", at) - start);
        // Only the opcode counts: HFMA2.MMA is ordinary arithmetic, and a kernel's name may hold anything.
        const std::string_view opcode = word.substr(0, word.find('.'));
        if (opcode.ends_with("MMA") && opcode.size() <= 8 &&
            std::ranges::all_of(opcode, [](char each) { return each >= 'A' && each <= 'Z'; }))
            return word;
    }
    return noMatrixInstruction;
}

std::string_view labelOf(Language language) {
    return std::array{"CUDA", "Triton", "C++"}.at(static_cast<std::size_t>(language));
}

} // namespace fusescope::ir
