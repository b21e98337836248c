#include "core/optimizer/graphs/locator.h"

#include "core/optimizer/graphs/walk.h"

#include <torch/csrc/jit/api/function_impl.h>

#include <unordered_set>

namespace fusescope::optimizer {
namespace {

/// `fork` is the node whose graph this is, if any: its inputs stand for the graph's.
void tagCalls(jit::Graph& graph, const jit::Node* fork, std::unordered_set<const jit::Graph*>& done) {
    if (!done.insert(&graph).second)
        return;
    forEachNode(*graph.block(), [&](jit::Node& node) {
        if (jit::Graph* forked = subgraphOf(node))
            tagCalls(*forked, &node, done);
        if (node.kind() != c10::prim::CallMethod)
            return;
        const auto path = attributePath(node.input(0));
        retag(node, [&](Tag& tag) {
            const bool isCaptured = fork != nullptr && path.first->node() == graph.param_node();
            tag.receiver = isCaptured ? attributePath(fork->input(path.first->offset())).second
                                      : std::vector<std::string>();
            tag.receiver.insert(tag.receiver.end(), path.second.begin(), path.second.end());
        });
        if (const auto type = node.input(0)->type()->cast<c10::ClassType>())
            if (auto* method = jit::tryToGraphFunction(type->getMethod(node.s(c10::attr::name))))
                tagCalls(*method->graph(), nullptr, done);
    });
}

bool isPython(const std::optional<jit::SourceRange>& range) {
    return range && range->source() && range->source()->size() > 0 &&
           range->source()->filename().value_or("<string>") != "<string>";
}

/// The Python that a piece of saved code was made from. Calls map to nothing, and operators such as `0.5 * x`
/// to a built-in function, so those borrow from the rest of their statement.
std::optional<jit::SourceRange> originalOf(const jit::SourceRange& range) {
    auto own = range.findSourceRangeThatGenerated();
    if (!own || isPython(own))
        return own;
    jit::Source& saved = *range.source();
    const std::size_t line = saved.lineno_for_offset(range.start());
    const std::size_t first = saved.offset_for_line(line);
    const std::string text = saved.get_line(line).str();
    std::optional<jit::SourceRange> number; // The last resort, as equal numbers all name their first use.
    for (std::size_t step = 0; step < std::min<std::size_t>(text.size(), 400); ++step) {
        const std::size_t at = (range.start() - first + step) % text.size();
        auto near = jit::SourceRange(range.source(), first + at, first + at).findSourceRangeThatGenerated();
        if (!isPython(near))
            continue;
        if (near->size() > 0 &&
            std::isdigit(static_cast<unsigned char>(near->source()->char_at(near->start()))) != 0 &&
            near->text().str().find(' ') == std::string::npos)
            number = number ? number : near;
        else
            return near;
    }
    return number ? number : own;
}

} // namespace

ir::ModuleId addModules(const jit::Module& module, ir::Module row, ir::Program& program) {
    row.type = module.type()->name() ? module.type()->name()->name() : "Module";
    row.training =
        module.hasattr("training") && module.attr("training").isBool() && module.attr("training").toBool();
    for (const at::Tensor& parameter : module.parameters(false))
        row.parameters += parameter.defined() ? parameter.numel() : 0;
    const ir::ModuleId id = program.modules.add(std::move(row));
    for (const auto& child : module.named_children())
        addModules(child.value, {.parent = id, .name = child.name}, program);
    return id;
}

Locator::Locator(ir::Program& program) : program_(program), table_(program) {
    setRoot(1);
}

void Locator::setRoot(ir::ModuleId module) {
    root_ = module;
    while (modulesSeen_ < program_.modules.size()) {
        const ir::Module& row = program_.modules[++modulesSeen_];
        children_[{row.parent, row.name}] = modulesSeen_;
    }
}

void Locator::tagReceivers(jit::Graph& graph) {
    std::unordered_set<const jit::Graph*> done;
    tagCalls(graph, nullptr, done);
}

ir::NodeIdentity Locator::locate(const jit::Node& node, ir::NodeId call) {
    ir::NodeIdentity identity{.module = root_};
    std::string function;
    auto stack = node.callstack();
    if (call != 0) {
        // The call may itself have been inlined, or forked, so start from where it stands.
        identity = {{call}, program_.nodes[call].location, std::max(program_.nodes[call].module, 1)};
        function = (*stack)->function_name();
        stack = (*stack)->callee();
    }
    for (; stack; stack = (*stack)->callee()) {
        const jit::SourceRange site = (*stack)->source_range();
        identity.location = frameAt(site, identity.location, function);
        if (const Tag* tag = tagOf(site))
            identity.module = descend(identity.module, tag->receiver);
        function = (*stack)->function_name();
    }
    identity.location = frameAt(node.sourceRange(), identity.location, function);
    if (const Tag* tag = tagOf(node))
        identity.module = descend(identity.module, tag->receiver);
    return identity;
}

ir::LocationId Locator::frameAt(const jit::SourceRange& range, ir::LocationId caller,
                                const std::string& function) {
    if (!range.source())
        return caller;
    const auto original = originalOf(range);
    if (!original || !original->source() || original->source()->size() == 0) {
        // The file has no map back to Python here, so show the code that it holds.
        const bool isSaved = range.source()->filename().value_or("").starts_with("code/");
        return isSaved ? textFrame(range, ir::SourceKind::Serialized, caller, function) : caller;
    }
    auto [known, isNew] = tracedStacks_.try_emplace(original->source());
    if (isNew)
        known->second = table_.tracedStack(original->source()->text_str().str());
    if (known->second == 0) {
        const bool isBuiltIn = original->source()->filename().value_or("<string>") == "<string>";
        return isBuiltIn && caller != 0 ? caller
                                        : textFrame(*original, ir::SourceKind::Saved, caller, function);
    }
    sawTrace_ = true;
    if (table_.hasUserText(known->second))
        return known->second;
    return textFrame(range, ir::SourceKind::Serialized, known->second, function);
}

ir::LocationId Locator::textFrame(const jit::SourceRange& range, ir::SourceKind kind, ir::LocationId caller,
                                  const std::string& function) {
    jit::Source& text = *range.source();
    const int firstLine = std::max(1, static_cast<int>(text.starting_line_no()));
    ir::SourceId& source = sources_[range.source()];
    if (source == 0)
        source =
            table_.source({kind, text.filename().value_or("<string>"), firstLine, text.text_str().str()});
    return table_.frame(
        {caller, source, firstLine + static_cast<int>(text.lineno_for_offset(range.start())), function});
}

ir::ModuleId Locator::descend(ir::ModuleId module, const std::vector<std::string>& path) const {
    for (const std::string& name : path) {
        const auto child = children_.find({module, name});
        if (child == children_.end())
            break;
        module = child->second;
    }
    return module;
}

} // namespace fusescope::optimizer
