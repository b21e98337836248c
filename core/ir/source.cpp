#include "core/ir/source.h"

#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::ir {
namespace {

/// Visits a node, then its origins depth first wherever `visit` returns true.
template <class Visit>
void searchOrigins(const Program& program, NodeId node, Visit visit) {
    if (!program.nodes.has(node) || !visit(program.nodes[node]))
        return;
    const std::vector<NodeId>& direct = program.nodes[node].origins;
    std::vector<NodeId> pending(direct.rbegin(), direct.rend());
    std::set<NodeId> seen;
    while (!pending.empty()) {
        const NodeId next = pending.back();
        pending.pop_back();
        if (program.nodes.has(next) && seen.insert(next).second && visit(program.nodes[next]))
            pending.insert(pending.end(), program.nodes[next].origins.rbegin(),
                           program.nodes[next].origins.rend());
    }
}

const Source* sourceAt(const Program& program, LocationId location) {
    if (!program.locations.has(location) || !program.sources.has(program.locations[location].source))
        return nullptr;
    return &program.sources[program.locations[location].source];
}

constexpr std::string_view pythonItself = "Python";

bool isFile(const Source& source) {
    return !source.path.empty() && source.path.front() != '<';
}

/// Inductor names each file that it writes by a hash of this length.
bool isInductors(std::string_view path) {
    constexpr std::size_t letters = 52;
    const std::string_view name = path.substr(path.find_last_of("/\\") + 1);
    return name.starts_with('c') && name.find_first_of("._") == letters;
}

/// From the module up to the model. Bounded, because a damaged session may hold a cycle.
std::vector<ModuleId> ancestry(const Program& program, ModuleId module) {
    std::vector<ModuleId> chain;
    for (; program.modules.has(module) && std::ssize(chain) < program.modules.size();
         module = program.modules[module].parent)
        chain.push_back(module);
    return chain;
}

} // namespace

std::vector<LocationId> stackFrom(const Program& program, LocationId frame) {
    std::vector<LocationId> stack;
    for (; program.locations.has(frame) && std::ssize(stack) < program.locations.size();
         frame = program.locations[frame].caller)
        stack.push_back(frame);
    return stack;
}

std::vector<LocationId> stackOf(const Program& program, NodeId node) {
    LocationId frame = 0;
    searchOrigins(program, node, [&](const NodeIdentity& identity) {
        frame = frame ? frame : identity.location;
        return frame == 0;
    });
    return stackFrom(program, frame);
}

bool isUserSource(const Source& source) {
    const auto under = [&](std::string_view folder) { return source.path.find(folder) != std::string::npos; };
    return isFile(source) && source.kind != SourceKind::Serialized && !under("-packages/torch/") &&
           !under("-packages\\torch\\") && !isInductors(source.path) && packageOf(source) != "torch" &&
           packageOf(source) != pythonItself;
}

std::string_view packageOf(const Source& source) {
    const std::string_view path = source.path;
    constexpr std::string_view installed = "-packages";
    if (const std::size_t at = path.rfind(installed);
        at != path.npos && at + installed.size() < path.size()) {
        const std::string_view rest = path.substr(at + installed.size() + 1);
        if (path.substr(0, at).ends_with("site") || path.substr(0, at).ends_with("dist"))
            return rest.substr(0, rest.find_first_of("/\\."));
    }
    // The profiler writes a path from where Python found its package.
    if (contains(path, "/torch/nn/") || path.starts_with("torch/") || path.starts_with("torch\\"))
        return "torch";
    return contains(path, "/lib/python3.") ? pythonItself : "";
}

std::string_view packageAt(const Program& program, LocationId location) {
    const Source* source = sourceAt(program, location);
    return source != nullptr ? packageOf(*source) : "";
}

LocationId userFrame(const Program& program, NodeId node) {
    const std::vector<LocationId> stack = stackOf(program, node);
    return stack.empty() ? 0 : userFrameAt(program, stack.front());
}

LocationId userFrameAt(const Program& program, LocationId innermost) {
    const std::vector<LocationId> stack = stackFrom(program, innermost);
    for (const auto wanted : {isUserSource, isFile})
        for (const LocationId frame : stack)
            if (const Source* source = sourceAt(program, frame); source && wanted(*source))
                return frame;
    return stack.empty() ? 0 : stack.front();
}

std::string locationLabel(const Program& program, LocationId location) {
    const Source* source = sourceAt(program, location);
    if (!source)
        return {};
    return source->path.substr(source->path.find_last_of("/\\") + 1) + ":" +
           std::to_string(program.locations[location].line);
}

std::string sourceLabel(const Program& program, NodeId node) {
    return locationLabel(program, userFrame(program, node));
}

std::string_view sourceLine(const Program& program, LocationId location) {
    const Source* source = sourceAt(program, location);
    if (!source)
        return {};
    std::string_view rest = source->text;
    std::int64_t row = std::int64_t{program.locations[location].line} - source->firstLine;
    for (std::size_t end = 0; row > 0 && (end = rest.find('\n')) != std::string_view::npos; --row)
        rest.remove_prefix(end + 1);
    return row == 0 ? trim(rest.substr(0, rest.find('\n'))) : "";
}

std::string modulePath(const Program& program, ModuleId module) {
    std::string path;
    for (const ModuleId each : ancestry(program, module))
        if (const std::string& name = program.modules[each].name; !name.empty())
            path.insert(0, path.empty() ? name : name + ".");
    return path;
}

ModuleId commonModule(const Program& program, ModuleId first, ModuleId second) {
    if (first == 0 || second == 0 || first == second)
        return std::max(first, second);
    const std::vector<ModuleId> above = ancestry(program, first);
    const std::vector<ModuleId> candidates = ancestry(program, second);
    const auto found = std::find_first_of(candidates.begin(), candidates.end(), above.begin(), above.end());
    return found == candidates.end() ? 0 : *found;
}

ModuleId moduleOf(const Program& program, NodeId node) {
    ModuleId common = 0;
    searchOrigins(program, node, [&](const NodeIdentity& identity) {
        common = commonModule(program, common, identity.module);
        return identity.module == 0;
    });
    return common;
}

} // namespace fusescope::ir
