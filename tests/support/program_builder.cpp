#include "tests/support/program_builder.h"

#include "core/support/text.h"

#include <algorithm>
#include <stdexcept>

namespace fusescope::testing {
namespace {

constexpr auto npos = std::string_view::npos;

/// The first place of `wanted` outside all brackets and quotes.
std::size_t findOutside(std::string_view text, std::string_view wanted) {
    int depth = 0;
    bool quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (depth == 0 && !quoted && text.substr(at).starts_with(wanted))
            return at;
        quoted = quoted != (text[at] == '"');
        if (!quoted)
            depth += static_cast<int>(text[at] == '(' || text[at] == '[') -
                     static_cast<int>(text[at] == ')' || text[at] == ']');
    }
    return npos;
}

/// Removes and returns the text before `separator`, or all of it.
std::string_view take(std::string_view& text, std::string_view separator) {
    const std::size_t at = findOutside(text, separator);
    const std::string_view head = text.substr(0, at);
    text = at == npos ? "" : trim(text.substr(at + separator.size()));
    return trim(head);
}

template <class Row>
Id intern(std::map<std::string, Id>& known, Table<Row>& table, std::string_view key, Row row) {
    Id& id = known[std::string(key)];
    return id ? id : id = table.add(std::move(row));
}

} // namespace

ProgramBuilder::ProgramBuilder() {
    program.plans.add({});
    modules_[""] = program.modules.add({.type = "Model"});
}

ir::ModuleId ProgramBuilder::module(std::string_view path) {
    const std::size_t dot = path.rfind('.');
    const ir::ModuleId parent = dot == npos ? 1 : module(path.substr(0, dot));
    return intern(modules_, program.modules, path, {parent, std::string(path.substr(dot + 1)), "Module"});
}

ir::ValueId ProgramBuilder::valueNamed(std::string_view name) {
    return intern(values_, program.values, name, std::string(name));
}

std::string ProgramBuilder::labels(const std::vector<ir::NodeId>& nodes) const {
    std::vector<std::string> found;
    for (const ir::NodeId wanted : nodes)
        for (const auto& [label, id] : nodes_)
            if (id == wanted)
                found.push_back(label);
    return join(found, " ");
}

ir::NodeIdentity ProgramBuilder::parseIdentity(std::string_view suffix) {
    ir::NodeIdentity identity;
    std::vector<std::string_view> frames;
    while (!suffix.empty()) {
        const std::string_view word = take(suffix, " ");
        if (word.starts_with('@'))
            identity.module = module(word.substr(1));
        else if (word == "at")
            frames.insert(frames.begin(), take(suffix, " "));
        else if (word != "from")
            throw std::invalid_argument(concat("unexpected \"", word, "\""));
        while (word == "from" && !suffix.empty())
            identity.origins.push_back(node(std::string(take(suffix, ","))));
    }
    for (const std::string_view frame : frames) {
        const std::string path(frame.substr(0, frame.rfind(':')));
        const ir::SourceId source = intern(sources_, program.sources, path, {.path = path});
        const int line = std::stoi(std::string(frame.substr(path.size() + 1)));
        identity.location = program.locations.add({identity.location, source, line, "forward"});
    }
    return identity;
}

ir::Node ProgramBuilder::parseNode(std::string_view line, const std::string& scope) {
    ir::Node parsed;
    std::string label(line.starts_with('#') ? take(line, " ").substr(1) : "");
    for (std::string_view outputs = findOutside(line, " = ") == npos ? "" : take(line, " = ");
         !outputs.empty();) {
        std::string_view type = take(outputs, ",");
        const std::string_view name = take(type, ":");
        type = type.empty() ? "Tensor" : type;
        parsed.outputs.push_back({valueNamed(name), intern(types_, program.types, type, std::string(type))});
        if (label.empty())
            label = name;
    }
    std::string_view call = take(line, " ");
    const std::size_t open = findOutside(call, "(");
    for (std::string_view inputs = open == npos ? "" : call.substr(open + 1, call.size() - open - 2);
         !inputs.empty();)
        parsed.inputs.push_back(valueNamed(take(inputs, ",")));
    call = call.substr(0, open);
    parsed.kind = call.substr(0, call.find('['));
    call.remove_prefix(parsed.kind.size());
    for (std::string_view list = call.empty() ? "" : call.substr(1, call.size() - 2); !list.empty();) {
        std::string_view value = take(list, ",");
        const std::string name(take(value, "="));
        parsed.attributes.push_back({name, std::string(value)});
    }
    parsed.id =
        intern(nodes_, program.nodes, label.empty() ? scope + parsed.kind : label, parseIdentity(line));
    return parsed;
}

ir::VersionId ProgramBuilder::store(const ir::Node& node) {
    ir::VersionId& version = latest_[node.id];
    if (version == 0 || program.versions[version] != node)
        version = program.versions.add(node);
    return version;
}

ir::PassId ProgramBuilder::pass(const std::string& name, std::string_view text, ir::Stage stage,
                                ir::PlanId plan) {
    std::vector<ir::Node> nodes;
    std::vector<std::pair<std::size_t, std::size_t>>
        open; // The indentation and the place of enclosing nodes.
    for (const std::string_view row : split(text, '\n')) {
        const std::string_view line = trim(row);
        if (line.empty())
            continue;
        const std::size_t indent = row.find_first_not_of(' ');
        while (!open.empty() && open.back().first >= indent)
            open.pop_back();
        ir::Node* owner = open.empty() ? nullptr : &nodes[open.back().second];
        if (line.ends_with(':') == (owner == nullptr) && (!owner || owner->blocks.empty()))
            throw std::invalid_argument(concat("wrong indentation: ", line));
        if (owner && line.ends_with(':')) {
            owner->blocks.emplace_back(line == "block:" ? "" : line.substr(0, line.size() - 1));
            continue;
        }
        const ir::NodeId parent = owner ? owner->id : 0;
        const int block = owner ? static_cast<int>(owner->blocks.size()) - 1 : 0;
        open.emplace_back(indent, nodes.size());
        nodes.push_back(parseNode(line, owner || plan > 1 ? concat(plan, "/", parent, "/", block, "/") : ""));
        nodes.back().parent = parent;
        nodes.back().block = block;
    }
    ir::Snapshot snapshot;
    for (const ir::Node& node : nodes)
        snapshot.push_back(store(node));
    if (program.graphs.empty() || program.graphs[program.graphs.size()] != snapshot)
        program.graphs.add(std::move(snapshot));
    return program.passes.add({plan, name, stage, program.graphs.size()});
}

} // namespace fusescope::testing
