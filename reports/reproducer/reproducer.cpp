// Builds a standalone script from a template: the run's groups, calls and settings become its entries, and
// the Fusescope modules that it imports are pasted in.

#include "reports/reproducer/reproducer.h"

#include "core/analysis/findings.h"
#include "core/analysis/recipe.h"
#include "core/inputs/json.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/printer.h"
#include "core/ir/tensor_type.h"
#include "core/run/python_recipe.h"
#include "core/run/strategy.h"
#include "core/support/embedded.h"
#include "core/support/text.h"
#include "importers/bundled_model.h"
#include "reports/redaction/disguise.h"
#include "reports/redaction/redact.h"
#include "reports/reproducer/python_literal.h"

#include <algorithm>

namespace fusescope::reports {
namespace {

using run::Run;
using Index = ir::Graph::Index;

constexpr std::size_t mostGroupsInBundle = 8;
constexpr std::string_view blankSession = "SESSION: dict[str, Any] = {}";

const char* pythonBool(bool value) {
    return value ? "True" : "False";
}

/// A group's nested graph, taken apart.
struct Subgraph {
    Subgraph(const ir::Program& program, ir::GroupId id) {
        const ir::PassId pass = ir::lastPass(program, program.groups[id].plan);
        const ir::Graph graph(program, pass == 0 ? 0 : program.passes[pass].graph);
        const Index index = graph.indexOf(program.groups[id].node);
        if (index == ir::Graph::none)
            return;
        owner = &graph[index];
        for (const Index child : graph.children(index)) {
            const ir::Node& node = graph[child];
            if (node.kind == ir::kind::param)
                inputs = node.outputs;
            else if (node.kind == ir::kind::result)
                results = node.inputs;
            else
                body.push_back(node);
        }
    }

    /// `types` has an entry for each input that is to be declared.
    std::string print(const ir::Program& program, const std::vector<std::string>& types) const {
        std::vector<std::string> declared;
        for (std::size_t slot = 0; slot < types.size(); ++slot)
            declared.push_back(concat('%', program.values[inputs[slot].value], " : ", types[slot]));
        std::string text = concat("graph(", join(declared, ",\n      "), "):\n");
        for (const ir::Node& node : body)
            text += concat("  ", ir::printNode(program, node), '\n');
        std::vector<std::string> returned;
        for (const ir::ValueId value : results)
            returned.push_back('%' + program.values[value]);
        return concat(text, "  return (", join(returned, ", "), ")\n");
    }

    std::vector<std::string> inputTypes(const ir::Program& program) const {
        std::vector<std::string> types;
        for (const ir::Output& input : inputs)
            types.push_back(program.types[input.type]);
        return types;
    }

    const ir::Node* owner = nullptr;
    std::vector<ir::Output> inputs;
    std::vector<ir::Node> body;
    std::vector<ir::ValueId> results;
};

bool isComplete(std::string_view type) {
    const auto tensor = ir::parseTensorType(type);
    return tensor ? !tensor->dtype.empty() && tensor->elements().has_value()
                  : type == "int" || type == "float" || type == "bool";
}

void standInForRedacted(const ir::Program& program, ir::Node& node) {
    const std::string_view type =
        node.outputs.empty() ? "" : std::string_view(program.types[node.outputs[0].type]);
    const auto tensor = ir::parseTensorType(type);
    const bool isReal = type.starts_with("float") || (tensor && ir::shortDtype(tensor->dtype).find('f') < 2);
    for (ir::Attribute& attribute : node.attributes)
        for (std::size_t at = 0; (at = attribute.value.find(redactedNumber)) != std::string::npos;)
            attribute.value.replace(at, redactedNumber.size(), isReal ? "2.5" : "2");
}

/// An entry of the script's "groups".
std::string groupEntry(const Run& run, ir::GroupId id, const ir::ValueTypes& profiled) {
    const ir::Program& program = run.program;
    Subgraph subgraph(program, id);
    if (subgraph.results.empty())
        throw UserError(concat("The session does not hold the subgraph of group ", id, '.'));
    if (subgraph.owner->kind != ir::kind::nncGroup)
        throw UserError(concat("Group ", id, " is a ", subgraph.owner->kind,
                               ", and today's PyTorch builds only NNC's prim::TensorExprGroup."));
    std::vector<std::string> types = subgraph.inputTypes(program);
    // A dynamic group's last inputs are its sizes and strides, which the executor will add again.
    const bool isDynamic = !ir::attribute(*subgraph.owner, "symbolic_shape_inputs").empty();
    const auto isUnused = [&](ir::ValueId value) {
        return std::ranges::none_of(subgraph.body, [value](const ir::Node& node) {
            return std::ranges::count(node.inputs, value) > 0;
        });
    };
    while (isDynamic && !types.empty() && types.back() == "int" &&
           isUnused(subgraph.inputs[types.size() - 1].value))
        types.pop_back();
    for (std::size_t slot = 0; slot < types.size(); ++slot) {
        if (!isComplete(types[slot]) && slot < subgraph.owner->inputs.size())
            types[slot] = profiled.of(subgraph.owner->inputs[slot]);
        if (!isComplete(types[slot]))
            throw UserError(
                concat("The session does not hold the shape of input ", slot + 1, " of group ", id, '.'));
    }
    for (ir::Node& node : subgraph.body)
        standInForRedacted(program, node);

    const auto blame = std::ranges::find(run.mismatches, id, &run::Mismatch::group);
    const bool isBlamed = blame != run.mismatches.end();
    const std::string_view kernel = run.redacted ? "" : kernelText(program.groups[id]);
    const std::uint64_t seed = static_cast<std::uint64_t>(run.setup.seed) + (isBlamed ? blame->call : 1);
    return concat("        {\n            \"number\": ", id, ",\n            \"seed\": ", seed,
                  ",\n            \"dynamic\": ", pythonBool(isDynamic), ",\n            \"recorded\": ",
                  pythonString(isBlamed ? concat(blame->value, ": ", blame->difference) : ""),
                  ",\n            \"graph\": ", pythonString(subgraph.print(program, types)),
                  ",\n            \"kernel\": ", pythonString(kernel), ",\n        },\n");
}

std::string commonEntries(const Run& run, const std::string& groups) {
    const std::string torch = run.setup.torch;
    return concat("    \"torch\": ", pythonString(torch.empty() ? "an unknown version" : torch),
                  ",\n    \"for_gpu\": ", pythonBool(run.device != run::Device::Cpu),
                  ",\n    \"redacted\": ", pythonBool(run.redacted), ",\n    \"groups\": [\n", groups,
                  "    ],\n");
}

/// Consecutive calls with the same inputs, counted. None where they cannot be made again.
std::vector<std::pair<int, std::vector<inputs::Argument>>> replayableCalls(const Run& run) try {
    std::vector<std::pair<int, std::vector<inputs::Argument>>> calls;
    if (run.origin != run::Origin::Capture || run.redacted)
        return calls;
    for (const std::string* previous = nullptr; const run::Call& call : run.trace.calls) {
        if (previous == nullptr || *previous != call.inputs)
            calls.emplace_back(0, inputs::parse(call.inputs));
        ++calls.back().first;
        previous = &call.inputs;
    }
    return calls;
} catch (const inputs::SpecError&) {
    return {};
}

void collectFiles(const inputs::Spec& spec, std::vector<InputFile>& files) {
    if (spec.kind == inputs::Spec::Kind::File && !spec.text.starts_with("bundled/") &&
        std::ranges::count(files, spec.text, &InputFile::path) == 0)
        files.push_back(
            {spec.text, concat("inputs/input_", files.size(), spec.text.ends_with(".npy") ? ".npy" : ".pt")});
    for (const inputs::Spec& item : spec.items)
        collectFiles(item, files);
}

/// The script's "calls", and the "files" that they name. Empty if there are no calls to make.
std::string callEntries(const Run& run) {
    std::vector<std::string> calls;
    for (const auto& [count, arguments] : replayableCalls(run))
        calls.push_back(concat('[', count, ", ", inputs::toJson(arguments), ']'));
    if (calls.empty())
        return {};
    std::vector<std::string> files;
    for (const InputFile& file : inputFiles(run))
        files.push_back(concat(pythonString(file.path), ": ", pythonString(file.nameInBundle)));
    return concat("    \"calls\": json.loads(", pythonString(concat('[', join(calls, ",\n "), "]\n")),
                  "),\n    \"files\": {", join(files, ", "), "},\n");
}

/// The script's "recipe". It may run under another PyTorch than the session's.
std::string recipeEntry(const Run& run) try {
    std::string text = "    \"recipe\": {\n";
    for (const auto& [name, lines] :
         run::PythonRecipe(analysis::settingsOf(run), run::JitNames::Private).parts())
        text += lines.empty() ? "" : concat("        \"", name, "\": ", pythonString(lines), ",\n");
    return text + "    },\n";
} catch (const UserError&) {
    return "    \"recipe\": {},\n"; // A variant that this version does not know.
}

std::string pythonStrategy(const Run& run) try {
    std::vector<std::string> steps;
    for (const run::StrategyStep& step : run::parseStrategy(run.setup.strategy))
        steps.push_back(concat("(\"", step.dynamic ? "DYNAMIC" : "STATIC", "\", ", step.depth, ')'));
    return concat('[', join(steps, ", "), ']');
} catch (const UserError&) {
    return "[]";
}

/// An import from Fusescope that goes over several lines comes as its first alone.
std::vector<std::string_view> linesOf(std::string_view python) {
    std::vector<std::string_view> lines;
    bool isInImport = false;
    for (const std::string_view line : split(trim(python), '\n')) {
        if (!isInImport)
            lines.push_back(line);
        isInImport = isInImport ? line != ")" : line.starts_with("from fusescope.") && line.ends_with('(');
    }
    return lines;
}

/// A script holds copies of the modules that it imports from Fusescope, each after those that it needs.
std::string copyOfImport(std::string_view line) {
    const std::string_view modules = line.starts_with("from fusescope.checks.results ") ? embedded::pythonRule
                                     : line.starts_with("from fusescope.checks.reference ")
                                         ? embedded::pythonReference
                                         : embedded::pythonModel;
    std::string text = "\n";
    for (const std::string_view each : linesOf(modules))
        text += each.starts_with("from fusescope.") ? "" : concat(each, '\n');
    return text;
}

/// The script around these entries. What it marks with "model" is needed only to replay calls.
std::string script(std::string_view blank, const std::string& entries, bool withModel) {
    constexpr std::string_view mark = "  # model";
    std::string text;
    bool inModelPart = false;
    for (std::string_view line : linesOf(blank)) {
        if (trim(line) == "# model {" || trim(line) == "# } model") {
            inModelPart = !inModelPart;
            continue;
        }
        const bool isMarked = line.ends_with(mark);
        if (line == blankSession)
            text += concat(line.substr(0, line.size() - 1), '\n', entries, "}\n");
        else if (!withModel && (inModelPart || isMarked))
            continue;
        else if (line.starts_with("from fusescope."))
            text += copyOfImport(line);
        else
            text += concat(line.substr(0, line.size() - (isMarked ? mark.size() : 0)), '\n');
    }
    return text;
}

std::string findingCodes(const Run& run) {
    std::vector<std::string> codes;
    for (const analysis::Finding& finding : analysis::findingsOf(run))
        codes.push_back(pythonString(finding.code));
    return concat('[', join(codes, ", "), ']');
}

std::string compileReproducer(const Run& run) {
    const std::string calls = callEntries(run);
    if (calls.empty())
        return {};
    const bool isFile = !run.setup.modelHash.empty();
    std::string entries = concat(
        "    \"model\": ", pythonString(isFile ? importers::modelNameInBundle(run) : run.setup.modelPath),
        ",\n");
    for (const auto& [key, value] : {std::pair("torch", run.setup.torch),
                                     {"model_entry", run.setup.modelEntry},
                                     {"method", run.setup.method},
                                     {"libraries", join(run.setup.libraries, ":")}})
        entries += concat("    \"", key, "\": ", pythonString(value), ",\n");
    entries += concat("    \"for_gpu\": ", pythonBool(run.device != run::Device::Cpu),
                      ",\n    \"backward\": ", pythonBool(run.setup.backward),
                      ",\n    \"seed\": ", static_cast<std::uint64_t>(run.setup.seed),
                      ",\n    \"findings\": ", findingCodes(run), ",\n", recipeEntry(run), calls);
    return script(embedded::compileReproScript, entries, true);
}

} // namespace

std::string groupReproducer(const Run& run, ir::GroupId group) {
    if (run.isCompiled())
        throw UserError("Inductor's kernels are reproduced by compiling the model. Leave out --group, or "
                        "print one with `show --kernel`.");
    return script(embedded::reproScript,
                  commonEntries(run, groupEntry(run, group, ir::ValueTypes(run.program))), false);
}

std::string runReproducer(const Run& run) {
    // The scripts drive torch.compile and TorchScript's executor, and no other compiler.
    if (!run.setup.compiler.empty())
        return {};
    if (run.isCompiled())
        return compileReproducer(run);
    std::vector<ir::GroupId> chosen = blamedGroups(run);
    if (chosen.empty())
        for (ir::GroupId id = 1; id <= run.program.groups.size() && chosen.size() < mostGroupsInBundle; ++id)
            chosen.push_back(id);
    const ir::ValueTypes profiled(run.program);
    std::string groups;
    for (const ir::GroupId id : chosen) {
        try {
            groups += groupEntry(run, id, profiled);
        } catch (const UserError&) {
            continue; // The others are still worth having.
        }
    }
    const std::string calls = callEntries(run);
    if (groups.empty() && calls.empty())
        return {};
    return script(embedded::reproScript,
                  concat(commonEntries(run, groups), "    \"method\": ", pythonString(run.setup.method),
                         ",\n    \"strategy\": ", pythonStrategy(run),
                         ",\n    \"profiled_runs\": ", std::max(run.setup.profiledRuns, 1),
                         ",\n    \"backward\": ", pythonBool(run.setup.backward),
                         ",\n    \"grad_mode\": ", pythonBool(run.setup.gradMode),
                         ",\n    \"libraries\": ", pythonString(join(run.setup.libraries, ":")),
                         ",\n    \"findings\": ", findingCodes(run),
                         ",\n    \"differed\": ", pythonBool(!run.mismatches.empty()), ",\n    \"seed\": ",
                         static_cast<std::uint64_t>(run.setup.seed), ",\n", recipeEntry(run), calls),
                  true);
}

std::vector<ir::GroupId> blamedGroups(const Run& run) {
    std::vector<ir::GroupId> groups;
    for (const run::Mismatch& mismatch : run.mismatches)
        if (mismatch.group != 0 && std::ranges::count(groups, mismatch.group) == 0)
            groups.push_back(mismatch.group);
    return groups;
}

std::string subgraphText(const ir::Program& program, ir::GroupId group) {
    const Subgraph subgraph(program, group);
    return subgraph.results.empty() ? "" : subgraph.print(program, subgraph.inputTypes(program));
}

std::string_view kernelText(const ir::Group& group) {
    const std::size_t start = group.source.find("extern \"C\" __global__");
    return std::string_view(group.source).substr(start == std::string::npos ? 0 : start);
}

std::vector<InputFile> inputFiles(const Run& run) {
    std::vector<InputFile> files;
    for (const auto& [count, arguments] : replayableCalls(run))
        for (const inputs::Argument& argument : arguments)
            collectFiles(argument.value, files);
    return files;
}

} // namespace fusescope::reports
