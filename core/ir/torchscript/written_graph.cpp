// A parser for TorchScript's printed IR. It reads line by line and ignores indentation, which pasted text
// has often lost.

#include "core/ir/torchscript/written_graph.h"

#include "core/ir/kinds.h"
#include "core/ir/torchscript/parser.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/unicode.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace fusescope::ir::text {
namespace {

constexpr std::string_view opening = "graph(";
constexpr std::string_view digits = "0123456789";

/// The first `wanted` that is outside brackets and strings.
std::size_t findOutside(std::string_view text, char wanted) {
    int depth = 0;
    bool inString = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        if (inString) {
            inString = letter != '"';
            at += letter == '\\' ? 1 : 0;
        } else if (depth == 0 && letter == wanted) {
            return at;
        } else if (letter == '"') {
            inString = true;
        } else if (letter == '(' || letter == '[' || letter == '{') {
            ++depth;
        } else if (letter == ')' || letter == ']' || letter == '}') {
            --depth;
        }
    }
    return npos;
}

bool isWord(std::string_view text, std::string_view alsoAllowed = {}) {
    return !text.empty() && std::ranges::all_of(text, [&](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || alsoAllowed.find(letter) != npos;
    });
}

/// "prim::TensorExprGroup_0" without its number. Any other kind as it is.
std::string_view unnumbered(std::string_view kind) {
    const std::size_t last = kind.find_last_not_of(digits);
    const bool numbered = isBuiltIn(kind) && !isAten(kind) && last + 1 < kind.size() && kind[last] == '_';
    return numbered ? kind.substr(0, last) : kind;
}

std::size_t signatureOf(const WrittenNode& node) {
    std::size_t hash = 0;
    const auto add = [&](std::string_view part) { hash = hash * 31 + std::hash<std::string_view>()(part); };
    for (const std::string_view part : {node.kind, node.scope, node.place})
        add(part);
    if (node.kind == kind::constant || node.kind == kind::getAttr)
        for (const auto& attribute : node.attributes)
            add(attribute.second);
    if (isProfile(node.kind) && node.outputs.empty())
        add("the counter of profiled runs");
    return hash;
}

/// Nesting is read from `block0():`, `->` and `return`, never from indentation.
class GraphReader {
public:
    explicit GraphReader(Lines& lines) : lines_(lines), first_(lines.current()) {}

    WrittenGraph read() && {
        readGraph(WrittenNode::none, 0);
        graph_.nodes.reserve(nodes_.size());
        arrange(WrittenNode::none, WrittenNode::none);
        return std::move(graph_);
    }

private:
    /// One graph's, of which a nested graph sees nothing.
    struct Scope {
        std::unordered_map<std::string_view, WrittenValue> visible;
        std::unordered_map<std::string_view, int> awaitingSubgraph;
    };

    [[noreturn]] void fail(const std::string& why) const {
        throw UserError(concat("line ", lines_.current().number, ": ", why));
    }

    [[noreturn]] void expected(std::string_view what, std::string_view found) const {
        fail(concat("expected ", what, ", but found '", clipped(found, 60), "'"));
    }

    bool hasLine() {
        lines_.skipFiller(first_.isLogged());
        return !lines_.atEnd() && lines_.current().origin == first_.origin;
    }

    std::string_view line() {
        if (!hasLine())
            fail(concat("the graph that starts on line ", first_.number, " ends without its 'return'"));
        return lines_.current().text;
    }

    /// Takes "(...)" or "[...]" off the front of `text`, and returns what is inside.
    std::string_view takeBracketed(std::string_view& text, char open, char close) const {
        const std::size_t length = text.starts_with(open) ? findOutside(text.substr(1), close) : npos;
        if (length == npos)
            expected(concat('\'', open, "' with its '", close, '\''), text);
        const std::string_view inside = text.substr(1, length);
        text = trim(text.substr(length + 2));
        return inside;
    }

    std::string_view nameIn(std::string_view text) const {
        if (text.size() < 2 || text.front() != '%' || text.find_first_of(" \t\"()[]{}=") != npos)
            expected("a value such as %x", text);
        return text.substr(1);
    }

    void declare(std::string_view list, std::vector<WrittenValue>& values) {
        for (const std::string_view item : splitList(list)) {
            std::string_view name = item.substr(0, item.find_first_of(" \t"));
            std::string_view type = trim(item.substr(name.size()));
            if (type.starts_with(':'))
                type = trim(type.substr(1));
            else if (name.ends_with(':'))
                name.remove_suffix(1);
            else if (!type.empty())
                expected("a value with its type, such as %x : Tensor", item);
            // A type is printed again between other things, so it must keep to itself.
            if (findOutside(concat(type, '='), '=') != type.size())
                expected("a type", type);
            values.push_back({nameIn(name), type.empty() ? "Tensor" : type, graph_.values++});
        }
    }

    std::vector<WrittenValue> lookUp(std::string_view list, const Scope& scope) const {
        std::vector<WrittenValue> values;
        for (const std::string_view item : splitList(list)) {
            const auto found = scope.visible.find(nameIn(item));
            if (found == scope.visible.end())
                fail(concat(item.substr(0, 60), " is not defined here. Are some lines missing?"));
            values.push_back({found->second.name, {}, found->second.number});
        }
        return values;
    }

    void readAttributes(std::string_view list, WrittenNode& node) const {
        const std::size_t others = node.attributes.size();
        for (const std::string_view item : splitList(list)) {
            const std::size_t equals = item.find('=');
            if (equals != npos && isWord(item.substr(0, equals)))
                node.attributes.emplace_back(item.substr(0, equals), item.substr(equals + 1));
            else if (node.attributes.size() == others || item.empty())
                expected("an attribute such as value=1", item);
            else // A comma within a value, as in a small tensor's.
                node.attributes.back().second = {node.attributes.back().second.data(),
                                                 item.data() + item.size()};
        }
    }

    /// `%y : Tensor = aten::sin[name=1](%x), scope: a/b # model.py:14:8`
    WrittenNode readNode(std::string_view text, const Scope& scope) {
        const std::size_t equals = findOutside(text, '=');
        if (equals == npos || !(text.starts_with('%') || equals == 0))
            expected("a node such as '%y : Tensor = aten::sin(%x)', a block, '->' or 'return'", text);
        WrittenNode node;
        declare(text.substr(0, equals), node.outputs);
        text = trim(text.substr(equals + 1));
        node.kind = trim(text.substr(0, text.find_first_of("[(")));
        text = trim(text.substr(node.kind.size()));
        const bool isPython = node.kind.starts_with('^') && isWord(node.kind.substr(1), ".<>");
        if (isPython)
            node.attributes.emplace_back("name", std::exchange(node.kind, kind::pythonOp).substr(1));
        if (!isWord(node.kind, ":.") || !contains(node.kind, "::") || isBoundary(unnumbered(node.kind)))
            expected("an operator such as aten::sin", node.kind);
        if (text.starts_with('['))
            readAttributes(takeBracketed(text, '[', ']'), node);
        if (isPython) {
            const std::string_view start = text;
            node.attributes.emplace_back("scalars",
                                         start.substr(0, takeBracketed(text, '(', ')').size() + 2));
        }
        node.inputs = lookUp(takeBracketed(text, '(', ')'), scope);

        const std::size_t comment = text.find('#');
        if (comment != npos)
            node.place = trim(text.substr(comment + 1));
        text = trim(text.substr(0, comment));
        if (constexpr std::string_view lead = ", scope:"; text.starts_with(lead))
            node.scope = trim(text.substr(lead.size()));
        else if (!text.empty())
            expected("the end of the line", text);
        return node;
    }

    int add(WrittenNode node, int owner, int block) {
        node.parent = owner;
        node.block = block;
        nodes_.push_back(std::move(node));
        children_.emplace_back();
        children_[owner + 1].push_back(static_cast<int>(nodes_.size()) - 1);
        return children_[owner + 1].back();
    }

    /// From the line after its header, through its `->` or `return`.
    void readBlock(std::vector<WrittenValue> parameters, int owner, int block, std::string_view ending,
                   Scope& scope, int depth) {
        if (depth > maxTextNesting)
            fail(concat("blocks are nested deeper than the limit of ", maxTextNesting));
        std::vector<std::string_view> defined;
        const auto define = [&](int node) {
            for (const WrittenValue& value : nodes_[node].outputs) {
                if (!scope.visible.try_emplace(value.name, value).second)
                    fail(concat('%', value.name.substr(0, 60), " is defined twice"));
                defined.push_back(value.name);
            }
        };
        if (!parameters.empty())
            define(add({.kind = kind::param, .outputs = std::move(parameters)}, owner, block));
        lines_.advance();
        while (!line().starts_with(ending)) {
            if (line().starts_with("return") || line().starts_with("->"))
                expected(concat('\'', ending, "' to end the open ", ending == "->" ? "block" : "graph"),
                         line());
            const int node = add(readNode(line(), scope), owner, block);
            if (unnumbered(nodes_[node].kind) != nodes_[node].kind)
                scope.awaitingSubgraph[nodes_[node].kind] = node;
            const Lines atNode = lines_;
            lines_.advance();
            while (line().starts_with("block"))
                readNestedBlock(node, scope, depth + 1);
            // Only now are its outputs in view, but a fault in them is on its own line.
            const Lines next = std::exchange(lines_, atNode);
            define(node);
            lines_ = next;
        }
        std::string_view rest = trim(line().substr(ending.size()));
        if (auto results = lookUp(takeBracketed(rest, '(', ')'), scope); !results.empty())
            add({.kind = kind::result, .inputs = std::move(results)}, owner, block);
        lines_.advance();
        for (const std::string_view name : defined)
            scope.visible.erase(name);
    }

    void readNestedBlock(int owner, Scope& scope, int depth) {
        const int block = nodes_[owner].blocks++;
        const std::string name = concat("block", block);
        if (!line().starts_with(name))
            expected(name, line());
        std::string_view rest = line().substr(name.size());
        std::vector<WrittenValue> parameters;
        declare(takeBracketed(rest, '(', ')'), parameters);
        readBlock(std::move(parameters), owner, block, "->", scope, depth);
    }

    std::vector<WrittenValue> readParameters() {
        std::vector<WrittenValue> parameters;
        for (std::string_view text = line().substr(*graphStart(lines_.current()) + opening.size());;) {
            if (text.ends_with("):")) {
                declare(text.substr(0, text.size() - 2), parameters);
                return parameters;
            }
            if (!text.empty() && !text.ends_with(','))
                expected("',' or '):' after a graph's input", text);
            declare(text.substr(0, text.size() - 1), parameters);
            lines_.advance();
            text = line();
        }
    }

    void readGraph(int owner, int depth) {
        Scope scope;
        const int block = owner == WrittenNode::none ? 0 : nodes_[owner].blocks;
        readBlock(readParameters(), owner, block, "return", scope, depth);
        constexpr std::string_view with = "with ";
        while (hasLine() && line().starts_with(with) && graphStart(lines_.current())) {
            const std::string_view rest = line().substr(with.size());
            const auto found = scope.awaitingSubgraph.extract(trim(rest.substr(0, rest.find('='))));
            if (found.empty())
                break;
            nodes_[found.mapped()].kind = unnumbered(found.key());
            nodes_[found.mapped()].hasSubgraph = true;
            readGraph(found.mapped(), depthOf(found.mapped()) + 1);
        }
    }

    int depthOf(int node) const {
        int depth = 0;
        for (; nodes_[node].parent != WrittenNode::none; node = nodes_[node].parent)
            ++depth;
        return depth;
    }

    /// Moves each nested graph from the end of the text to its node.
    void arrange(int owner, int ownersPlace) {
        for (const int child : children_[owner + 1]) {
            const int place = static_cast<int>(graph_.nodes.size());
            WrittenNode& node = graph_.nodes.emplace_back(std::move(nodes_[child]));
            if (const std::string_view kind = unnumbered(node.kind);
                kind != node.kind && (isGroup(kind) || isFallback(kind)))
                graph_.lostSubgraphs.push_back(std::exchange(node.kind, kind));
            node.parent = ownersPlace;
            node.signature = signatureOf(node);
            arrange(child, place);
            graph_.nodes[place].end = static_cast<int>(graph_.nodes.size());
        }
    }

    Lines& lines_;
    Line first_;
    std::vector<WrittenNode> nodes_;            ///< In the order of the text.
    std::vector<std::vector<int>> children_{1}; ///< Of the top level, then of each node.
    WrittenGraph graph_;
};

} // namespace

std::optional<std::size_t> graphStart(const Line& line) {
    const std::string_view text = line.text;
    for (std::size_t at = text.find(opening); at != npos; at = text.find(opening, at + 1)) {
        const std::string_view rest = trim(text.substr(at + opening.size()));
        // One heading in the log has no line break after it.
        const bool mayOpen = at == 0 || line.isLogged() || text.starts_with("with prim::");
        if (rest.starts_with('%') ? at == 0 || rest.ends_with(',') || rest.ends_with("):")
                                  : (mayOpen && rest == "):") || (at == 0 && rest.empty()))
            return at;
    }
    return std::nullopt;
}

WrittenGraph readGraph(Lines& lines) {
    return GraphReader(lines).read();
}

bool looksLikeNode(std::string_view line) {
    const std::size_t equals = line.starts_with('%') ? line.find(" = ") : npos;
    return equals != npos && line.find("::", equals) != npos && line.find('(', equals) != npos;
}

std::vector<std::string_view> splitList(std::string_view text) {
    std::vector<std::string_view> items;
    for (bool more = !trim(text).empty(); more;) {
        const std::size_t comma = findOutside(text, ',');
        items.push_back(trim(text.substr(0, comma)));
        more = comma != npos;
        text.remove_prefix(more ? comma + 1 : 0);
    }
    return items;
}

} // namespace fusescope::ir::text
