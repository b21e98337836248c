/// Reads the Python that Inductor generates: first each kernel's source in a string, then a function `call`
/// that allocates buffers and launches kernels and library calls on them. Buffers are reused under new names,
/// and a kernel's own parameters say which of its arguments it reads and which it writes.

#include "core/ir/compile/text_graphs.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::ir {
namespace {

struct KernelText {
    std::string_view source;
    std::string_view
        comment; ///< What comes before its definition, which may name the nodes that it computes.
    std::vector<std::string_view> pointers; ///< "in_ptr0", "out_ptr0", "in_out_ptr0"
};

std::map<std::string_view, KernelText> kernelsIn(std::string_view text) {
    constexpr std::string_view quotes = "'''";
    std::map<std::string_view, KernelText> kernels;
    for (std::size_t from = 0, at = 0; (at = text.find(" = async_compile.", from)) != text.npos;) {
        const std::size_t line = text.rfind('\n', at) + 1;
        const std::string_view source = textBetween(text.substr(at), quotes, quotes);
        if (source.empty())
            break;
        const std::string_view name = text.substr(line, at - line);
        KernelText& kernel = kernels[name] = {trim(source), text.substr(from, line - std::min(line, from))};
        for (const std::string_view parameter : namesIn(
                 textBetween(source, name.starts_with("cpp") ? "kernel(" : concat("def ", name, '('), ")")))
            if (contains(parameter, "_ptr"))
                kernel.pointers.push_back(parameter);
        from = source.data() + source.size() - text.data();
    }
    return kernels;
}

/// "Original ATen: [aten.add, aten.relu]"
std::vector<std::string> opsNamedIn(std::string_view comment) {
    std::vector<std::string> ops;
    for (const std::string_view op : split(textBetween(comment, "Original ATen: [", "]"), ','))
        if (!op.empty())
            ops.push_back(kindOfCallee(trim(op)));
    return ops;
}

} // namespace

class TextGraphs::Launches {
public:
    Launches(TextGraphs& graphs, PlanId plan, std::string_view text)
        : graphs_(graphs), program_(graphs.program_), plan_(plan), nodes_(graphs.stateOf(plan).nodes),
          kernels_(kernelsIn(text)) {}

    void read(std::string_view call) {
        for (const std::string_view line : split(call, '\n')) {
            const std::string_view statement = trim(line);
            if (statement.starts_with("def benchmark") || statement.starts_with("def get_args") ||
                statement.starts_with("runner = "))
                return;
            if (statement.starts_with("return "))
                results = valuesIn(statement);
            else if (statement.starts_with("# Topologically") || statement.starts_with("# Source"))
                comment_ = statement;
            else if (!statement.starts_with('#') && !statement.starts_with("assert") &&
                     !statement.starts_with("del "))
                readStatement(statement.substr(0, statement.find("; ")));
        }
    }

    std::vector<Output> arguments;
    Snapshot body;
    std::vector<ValueId> results;

private:
    std::vector<ValueId> valuesIn(std::string_view code) const {
        std::vector<ValueId> values;
        for (const std::string_view name : namesIn(code))
            if (const auto known = buffers_.find(name); known != buffers_.end() && known->second != 0 &&
                                                        std::ranges::count(values, known->second) == 0)
                values.push_back(known->second);
        return values;
    }

    Output write(std::string_view buffer) {
        return {buffers_[buffer] = graphs_.addValue(buffer), graphs_.typeOf("")};
    }

    void readStatement(std::string_view statement) {
        const std::size_t equals = statement.substr(0, statement.find('(')).find(" = ");
        const std::string_view target = equals == statement.npos ? "" : statement.substr(0, equals);
        const std::string_view code = statement.substr(equals == statement.npos ? 0 : equals + 3);
        const std::string_view callee = code.substr(0, code.find('('));
        if (code == "args") {
            for (const std::string_view name : namesIn(target)) {
                if (buffers_.contains(name))
                    continue;
                const auto known = nodes_.find(name);
                arguments.push_back(known != nodes_.end() && known->second.id == 0 ? known->second.output
                                                                                   : write(name));
                buffers_[name] = arguments.back().value;
            }
        } else if (const auto kernel = kernels_.find(callee.substr(0, callee.find(".run")));
                   kernel != kernels_.end()) {
            addKernel(kernel->first, kernel->second, code.substr(callee.size()));
        } else if (callee.starts_with("extern_kernels.") || callee.starts_with("torch.ops.") ||
                   callee.starts_with("aten.")) {
            addLibraryCall(target, callee, code.substr(callee.size()));
        } else if (target.starts_with("buf") && !contains(callee, "partition")) {
            const std::vector<ValueId> aliased = valuesIn(code);
            buffers_[target] = callee.starts_with("empty") || aliased.empty() ? 0 : aliased.front();
        }
    }

    /// The nodes of the last FX graph that a comment lists as "#   %relu : ...", or else Dynamo's that it
    /// names.
    std::vector<const Known*> nodesNamedBy(std::string_view fragment) const {
        std::vector<std::string_view> names;
        for (const std::string_view line : split(fragment, '\n'))
            if (line.starts_with("#   %") && contains(line, "call_function"))
                names.push_back(textBetween(line, "%", " "));
        std::vector<const Known*> found;
        for (const std::string_view name :
             names.empty() ? namesIn(textBetween(comment_, "Nodes: [", "]")) : names)
            if (const auto known = nodes_.find(name); known != nodes_.end() && known->second.id != 0)
                found.push_back(&known->second);
        return found;
    }

    /// A C++ kernel has no comment, and its name has its ops with nothing to tell where each ends.
    std::vector<std::string> opsInName(std::string_view name) const {
        std::set<std::string> known;
        for (const PlanId plan : {plan_, program_.plans[plan_].parent})
            for (const auto& entry : graphs_.plans_[plan].nodes)
                for (const char* prefix : {"", "_", "native_"})
                    if (entry.second.version != 0)
                        known.insert(
                            concat(prefix, unqualified(program_.versions[entry.second.version].kind)));
        known.insert("threshold");
        std::vector<std::string> ops;
        name = name.substr(0, name.rfind('_') + 1)
                   .substr(std::min(name.rfind('_') + 1, name.find("fused_") + 6));
        while (!name.empty()) {
            std::size_t length = name.find('_', 1);
            for (const std::string& op : known)
                for (const char* suffix : {"", "_backward", "_backward_data"})
                    length = name.starts_with(concat(op, suffix, '_'))
                                 ? std::max(length, concat(op, suffix).size())
                                 : length;
            if (length == name.npos)
                break;
            ops.push_back(concat("aten::", name.substr(0, length)));
            name.remove_prefix(length + 1);
        }
        return ops;
    }

    NodeId addNode(const std::vector<const Known*>& origins) {
        NodeIdentity identity;
        for (const Known* origin : origins)
            identity.origins.push_back(origin->id);
        comment_ = {};
        return program_.nodes.add(std::move(identity));
    }

    void addLibraryCall(std::string_view target, std::string_view callee, std::string_view given) {
        const std::size_t out = given.find("out=");
        const std::vector<std::string_view> written =
            namesIn(out == given.npos ? target : given.substr(out + 4));
        const auto buffer =
            std::ranges::find_if(written, [](std::string_view name) { return name.starts_with("buf"); });
        Node node{addNode(nodesNamedBy({})),
                  0,
                  0,
                  kindOfCallee(callee),
                  {{"library", concat('"', callee, '"')}},
                  valuesIn(given.substr(0, out))};
        node.outputs = {write(buffer == written.end() ? "result" : *buffer)};
        body.push_back(program_.versions.add(std::move(node)));
    }

    void addKernel(std::string_view name, const KernelText& kernel, std::string_view given) {
        std::vector<std::string> ops = opsNamedIn(comment_);
        // The fragment is of the first launch. Later ones of the same kernel compute other nodes.
        const std::string_view fragment = launched_.insert(name).second ? kernel.comment : "";
        const std::vector<const Known*> members = nodesNamedBy(fragment);
        Node node{addNode(members), 0, 0, std::string(kind::inductorKernel), {}, {}, {}, {"Subgraph"}};
        std::vector<std::string_view> passed = namesIn(given);
        std::erase_if(passed, [&](std::string_view each) { return !buffers_.contains(each); });
        for (std::size_t at = 0; at < std::min(passed.size(), kernel.pointers.size()); ++at) {
            if (kernel.pointers[at].starts_with("in_") && buffers_[passed[at]] != 0)
                node.inputs.push_back(buffers_[passed[at]]);
            if (contains(kernel.pointers[at], "out_"))
                node.outputs.push_back(write(passed[at]));
        }
        body.push_back(program_.versions.add(node));
        for (const Known* member :
             contains(fragment, "call_function") ? members : std::vector<const Known*>()) {
            Node inside = program_.versions[member->version];
            inside.id = placed_.insert(member->id).second ? member->id : program_.nodes.add({{member->id}});
            inside.parent = node.id;
            body.push_back(program_.versions.add(std::move(inside)));
        }
        program_.groups.add({.plan = plan_,
                             .node = node.id,
                             .ops = ops.empty() ? opsInName(name) : ops,
                             .kernel = std::string(name),
                             .source = concat(kernel.source, '\n'),
                             .language = name.starts_with("cpp") ? Language::Cpp : Language::Triton});
    }

    TextGraphs& graphs_;
    Program& program_;
    PlanId plan_;
    const std::map<std::string, Known, std::less<>>& nodes_;
    std::map<std::string_view, KernelText> kernels_;
    std::map<std::string_view, ValueId>
        buffers_; ///< What each holds now, or 0 for one that is only allocated.
    std::set<std::string_view> launched_;
    std::set<NodeId> placed_;
    std::string_view comment_; ///< The one just before the statement.
};

void TextGraphs::addOutputCode(PlanId plan, std::string_view text) {
    // With CUDA graphs, the launches are in partitions that `call` calls.
    const std::size_t call = std::min(text.find("def partition_0("), text.find("def call("));
    if (call == text.npos)
        return;
    Launches launches(*this, plan, text);
    launches.read(text.substr(call));
    addPass(plan, std::move(launches.arguments), launches.body, std::move(launches.results), "fusion",
            Stage::Optimized);
}

} // namespace fusescope::ir
