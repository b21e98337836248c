// Redaction works from an allow list. Every text column of the session format has a rule here that keeps it,
// rewrites it or drops it, so a new column cannot leak by being forgotten.

#include "reports/redaction/redact.h"

#include "core/analysis/names/work_kinds.h"
#include "core/ir/compile/causes.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/tensor_type.h"
#include "core/run/trace_steps.h"
#include "core/support/text.h"
#include "reports/redaction/disguise.h"
#include "reports/redaction/public_words.h"
#include "sessions/tables.h"

#include <algorithm>
#include <functional>

namespace fusescope::reports {
namespace {

using run::EventKind;
using run::Run;
using Text = std::string_view;
using Rule = std::function<std::string(Disguise&, Text)>;

std::string keep(Disguise& /*disguise*/, Text text) {
    return std::string(text);
}

/// For prose, in which anything may be quoted.
Rule replacedBy(const char* words) {
    return [words](Disguise&, Text text) { return text.empty() ? "" : words; };
}

/// "output[0]", "the gradient of fc.weight"
std::string resultName(Disguise& disguise, Text text) {
    if (constexpr Text gradient = "the gradient of "; text.starts_with(gradient))
        return concat(gradient, disguise.parameterName(text.substr(gradient.size())));
    if (constexpr Text output = "output"; text.starts_with(output))
        return concat(output, disguise.constant(text.substr(output.size())));
    if (constexpr Text input = "input "; text.starts_with(input))
        return concat(input, disguise.parameterName(text.substr(input.size())));
    return "the result";
}

std::string backendName(Disguise& disguise, Text name) {
    return name.empty() || name == "inductor" || name == "eager" || name == "aot_eager"
               ? std::string(name)
               : disguise.functionName(name);
}

/// A variant's name can hold that of the user's own backend.
std::string withoutBackend(Disguise& /*disguise*/, Text variant) {
    std::vector<Text> names = split(variant, '+');
    std::ranges::replace_if(
        names, [](Text name) { return name.starts_with("backend:"); }, Text("backend:redacted"));
    return join(names, "+");
}

/// "decode", or "Decoder evaluation"
std::string kindOfStep(Disguise& disguise, Text kind) {
    static const std::set<Text> ours{"training", "evaluation", "prefill", "decode", "step"};
    std::vector<std::string> words;
    for (const Text word : split(kind, ' '))
        words.push_back(ours.contains(word) ? std::string(word) : disguise.className(word));
    return join(words, " ");
}

std::string inputsOfCall(Disguise& disguise, Text inputs) {
    const std::optional<run::Batch> batch = run::Batch::parse(inputs);
    return batch                      ? batch->inWords()
           : inputs == run::foundStep ? std::string(inputs)
                                      : disguise.inputSpec(inputs);
}

/// Every column that holds text must be here. `keep` is for words that only Fusescope, PyTorch or a driver
/// choose.
const Rule& ruleFor(Text table, Text column) {
    static const Rule removed = replacedBy("");
    static const Rule message = replacedBy("The message was removed by redaction.");
    static const Rule byRow = keep; // It depends on the rest of the row: see redactByRow().
    static const std::map<std::pair<Text, Text>, Rule> rules = {
        {{"runs", "name"}, &Disguise::path},
        {{"runs", "error"}, message},
        {{"runs", "variant"}, withoutBackend},
        {{"runs", "raises_unless"}, keep},
        {{"plans", "name"}, byRow},
        {{"runs", "label"}, removed},
        {{"runs", "torch"}, keep},
        {{"runs", "converted_by"}, keep},
        {{"runs", "strategy"}, keep},
        {{"runs", "mode"}, keep},
        {{"runs", "dynamic"}, keep},
        {{"runs", "virtual_gpu"}, keep},
        {{"runs", "python"}, removed},
        {{"runs", "model_path"}, removed},
        {{"runs", "model_entry"}, removed},
        {{"runs", "model_hash"}, removed},
        {{"runs", "libraries"}, removed},
        {{"runs", "traffic"}, removed},
        {{"runs", "applied"}, withoutBackend},
        {{"runs", "compiler"}, withoutBackend},
        {{"runs", "method"},
         [](Disguise& disguise, Text name) { return name.empty() ? "" : disguise.functionName(name); }},
        {{"runs", "backend"}, backendName},
        {{"runs", "config"}, removed},
        {{"cache_parts", "name"}, removed},
        {{"cache_parts", "hash"}, removed},
        {{"cache_parts", "value"}, removed},
        {{"cache_lookups", "key"}, removed},
        {{"cache_lookups", "reason"},
         [](Disguise&, Text reason) { return std::string(ir::causeOfBypass(reason).name); }},
        {{"checks", "compared"}, keep},
        {{"checks", "file"}, replacedBy("a file")},
        {{"checks", "ways"}, keep},
        {{"plans", "error"},
         [](Disguise& disguise, Text text) {
             return text == ir::recompileLimit || text == ir::frameSkipped ? std::string(text)
                                                                           : message(disguise, text);
         }},
        {{"kernel_facts", "kernel"}, &Disguise::kernelName},
        {{"kernel_facts", "instruction"}, keep},
        {{"peaks", "measure"}, keep},
        {{"guards", "expression"}, removed},
        {{"graph_breaks", "kind"}, byRow},
        {{"graph_breaks", "detail"}, byRow},
        {{"fusion_groups", "source"}, removed},
        {{"kernel_builds", "configuration"}, keep},
        {{"warnings", "text"},
         replacedBy("A warning was removed by redaction: the record may not be whole.")},
        {{"methods", "name"}, &Disguise::functionName},
        {{"methods", "returns"}, &Disguise::type},
        {{"modules", "name"}, byRow},
        {{"modules", "type"}, &Disguise::className},
        {{"sources", "path"}, &Disguise::path},
        {{"sources", "text"}, removed},
        {{"locations", "function"}, byRow},
        {{"value_names", "name"}, &Disguise::variableName},
        {{"types", "text"}, &Disguise::type},
        {{"node_versions", "kind"}, &Disguise::op},
        {{"node_versions", "blocks"}, keep},
        {{"passes", "name"}, byRow},
        {{"guards", "kind"}, &Disguise::op},
        {{"guards", "expected"}, &Disguise::type},
        {{"fusion_groups", "ops"}, &Disguise::op},
        {{"fusion_groups", "kernel"}, &Disguise::kernelName},
        {{"fusion_groups", "loop_nest"}, &Disguise::kernelCode},
        {{"fusion_groups", "cuda"}, &Disguise::kernelCode},
        {{"fusion_groups", "grid"}, &Disguise::extents},
        {{"fusion_groups", "block"}, &Disguise::extents},
        {{"fusion_groups", "error"}, message},
        {{"kernel_builds", "architecture"}, keep},
        {{"kernel_builds", "ptx"}, removed}, // Its constants are folded, and in hexadecimal.
        {{"kernel_builds", "error"}, message},
        {{"plan_tensors", "name"}, &Disguise::variableName},
        {{"refusals", "reason"}, keep},
        {{"refusals", "detail"}, &Disguise::sentenceAboutOps},
        {{"steps", "kind"}, kindOfStep},
        {{"calls", "inputs"}, inputsOfCall},
        {{"calls", "error"}, message},
        {{"guard_outcomes", "property"}, keep},
        {{"guard_outcomes", "expected"}, byRow},
        {{"guard_outcomes", "actual"}, byRow},
        {{"guard_outcomes", "actual_type"}, &Disguise::type},
        {{"names", "text"}, byRow},
        {{"tracks", "name"}, byRow},
        {{"gpus", "name"}, keep},
        {{"mismatches", "value"}, byRow},
        {{"mismatches", "stage"}, keep},
        {{"mismatches", "difference"}, byRow},
        {{"mismatches", "pass"},
         [](Disguise& disguise, Text text) {
             return public_words::isCompilersName(text) ? std::string(text) : disguise.functionName(text);
         }},
        {{"defects", "kind"}, keep},
        {{"defects", "subject"}, &Disguise::op},
        {{"defects", "detail"}, removed},
        {{"process_groups", "name"},
         [](Disguise& disguise, Text name) {
             return std::ranges::all_of(name, isDigit) ? std::string(name) : disguise.variableName(name);
         }},
        {{"process_groups", "description"}, removed},
        {{"collective_kinds", "op"}, keep},
        {{"collective_kinds", "tensors"}, keep},
        {{"last_places", "ending"}, keep},
        {{"notes", "text"}, byRow},
    };
    const auto found = rules.find({table, column});
    if (found == rules.end())
        throw std::logic_error(concat("Redaction has no rule for ", table, '.', column, '.'));
    return found->second;
}

/// The executor's own settings of a node, as opposed to values from the model.
bool isStructural(Text attribute) {
    static const std::set<Text> names = {"symbolic_shape_inputs",
                                         "striding_inputs_desc",
                                         "striding_outputs_desc",
                                         "chunks",
                                         "dim",
                                         "index",
                                         "f_real_outputs",
                                         "df_input_vjps",
                                         "df_input_captured_inputs",
                                         "df_input_captured_outputs",
                                         "df_output_vjps"};
    return names.contains(attribute);
}

/// A field of any other type does not compile until it is handled here.
struct Columns {
    Disguise& disguise;
    Text table;
    /// The row is a node of TorchScript's own. Any other's attributes are the model's arguments, by any name.
    bool isExecutors = false;
    bool isOfTrace = false; ///< Fusescope chose the names of its nodes' attributes.

    void operator()(Text column, std::string& text) const { text = ruleFor(table, column)(disguise, text); }

    void operator()(Text column, std::string& text, sessions::format::When applies) const {
        if (applies.holds)
            (*this)(column, text);
    }
    void operator()(Text column, std::vector<std::string>& texts) const {
        const Rule& rule = ruleFor(table, column);
        for (std::string& text : texts)
            text = rule(disguise, text);
    }

    void operator()(Text /*column*/, std::vector<run::Parameter>& parameters) const {
        for (run::Parameter& each : parameters)
            each = {disguise.variableName(each.name), disguise.type(each.type),
                    disguise.constant(each.defaultValue)};
    }

    void operator()(Text column, std::vector<ir::Attribute>& attributes) const {
        if (column == "stages") // As in PTX, constants are folded into them.
            attributes.clear();
        for (ir::Attribute& each : attributes) {
            const bool isKept = isExecutors && isStructural(each.name);
            const bool isType = isExecutors && (each.name == "profiled_type" || each.name == "types");
            if (isOfTrace || table == "launched_ops") {
                const bool isCount = each.name == ir::launchesInRun || each.name == "ranks";
                each.value = each.name.ends_with("_types") ? disguise.type(each.value)
                             : isCount                     ? each.value
                                                           : disguise.constant(each.value);
                continue;
            }
            if (!isStructural(each.name) && !public_words::isCompilersName(each.name))
                each.name = disguise.variableName(each.name);
            if (isType)
                each.value = disguise.type(each.value);
            else if (!isKept)
                each.value = disguise.constant(each.value);
        }
    }

    void operator()(Text /*column*/, std::vector<ir::Output>& /*ids*/) const {}

    template <class Field, class... Mark>
    void operator()(Text /*column*/, Field& /*numbers*/, Mark... /*mark*/) const {
        if constexpr (!std::is_scalar_v<Field>)
            static_assert(std::is_integral_v<typename Field::value_type> &&
                          sizeof(typename Field::value_type) > 1);
    }
};

void redactEnvironment(Run& run) {
    static const std::set<Text> kept = {"fusescope", "cuda",     "driver",     "gpu",  "cpu",
                                        "source",    "start_ns", "startup_ns", "lacks"};
    std::erase_if(run.environment, [](const auto& entry) { return !kept.contains(entry.first); });
    run.environment["redacted"] = "true";
    run.setup.libraries.clear();
    run.setup.traffic.clear();
    run.setup.config.clear();
    showInEnvironment(run);
    run.redacted = true;
}

std::string eventName(Disguise& disguise, EventKind kind, const std::string& name) {
    switch (kind) {
    case EventKind::Node:
    case EventKind::Op:
        // Old traces have PyTorch's own ranges among the ops.
        return analysis::partOfHostRange(name) ? disguise.range(name) : disguise.op(name);
    case EventKind::Kernel:
        return disguise.kernelName(name);
    case EventKind::Api:
    case EventKind::Memcpy:
    case EventKind::Memset:
        return disguise.deviceCall(name);
    case EventKind::Phase:
        return name;
    case EventKind::Range:
        break;
    }
    return disguise.range(name);
}

/// Dynamo and Inductor quote the model's names and values in their reasons, so only what those mean is kept.
void redactCompilersWords(Run& run) {
    ir::Program& program = run.program;
    for (Id id = 1; id <= program.breaks.size(); ++id) {
        ir::GraphBreak& broken = program.breaks[id];
        broken.kind = ir::causeOf(broken).name;
        broken.detail.clear();
    }
    program.cacheParts = {};
    for (Id id = 1; id <= program.cacheLookups.size(); ++id)
        program.cacheLookups[id].parts = program.cacheLookups[id].nearest = {};
    if (!run.isCompiled())
        return;
    for (Id id = 1; id <= program.refusals.size(); ++id) {
        ir::Refusal& refusal = program.refusals[id];
        refusal.detail = refusal.other != 0 ? ir::causeOfKeepingApart(refusal.reason).words
                                            : ir::causeOfSkippingGraphs(refusal.detail).name;
    }
    for (Id id = 1; id <= run.trace.guardOutcomes.size(); ++id) {
        run::GuardOutcome& outcome = run.trace.guardOutcomes[id];
        const bool isOfTensor = outcome.property == "shape" || outcome.property == "strides";
        for (std::string* value : {&outcome.expected, &outcome.actual})
            if (outcome.property != "dtype" && outcome.property != "requires_grad" &&
                !(isOfTensor && std::ranges::all_of(*value, isDigit)))
                *value = redactedNumber;
    }
    for (Id id = 1; id <= program.passes.size(); ++id)
        if (ir::Pass& pass = program.passes[id];
            pass.stage == ir::Stage::Step && !public_words::isCompilersName(pass.name))
            pass.name = concat("Pass ", id);
}

void redactByRow(Run& run, Disguise& disguise, NoteText notes) {
    ir::Program& program = run.program;
    std::map<ir::ModuleId, int> children;
    for (Id id = 1; id <= program.modules.size(); ++id) {
        ir::Module& module = program.modules[id];
        module.name = disguise.moduleName(module.name, children[module.parent]++);
    }
    for (Id id = 1; id <= program.plans.size(); ++id) {
        ir::Plan& plan = program.plans[id];
        plan.name = ir::isOfStep(plan) ? kindOfStep(disguise, plan.name) : disguise.functionName(plan.name);
    }
    for (Id id = 1; id <= run.mismatches.size(); ++id)
        run.mismatches[id].value = resultName(disguise, run.mismatches[id].value);
    for (Id id = 1; id <= program.locations.size(); ++id)
        if (ir::Location& frame = program.locations[id];
            startOfTorchPath(program.sources[frame.source].path) == Text::npos)
            frame.function = disguise.functionName(frame.function);
    for (Id id = 1; id <= program.sources.size(); ++id)
        if (program.sources[id].kind != ir::SourceKind::Serialized)
            program.sources[id].kind = ir::SourceKind::Missing;

    for (Id id = 1; id <= run.mismatches.size(); ++id) {
        run::Mismatch& row = run.mismatches[id];
        row.difference = row.elements == 0
                             ? "The values differ."
                             : concat(formatCount(row.differing), " of ", plural(row.elements, "element"),
                                      row.differing == 1 ? " differs." : " differ.");
    }
    // Printed graphs are named after the prose above them.
    if (run.origin == run::Origin::Text)
        for (Id id = 1; id <= program.passes.size(); ++id)
            program.passes[id].name = concat("Graph ", id);

    run::Trace& trace = run.trace;
    std::vector<EventKind> kinds(trace.names.size() + 1, EventKind::Range);
    for (const run::Event& event : trace.events)
        kinds[event.name] = std::min(kinds[event.name], event.kind);
    const auto isOfOp = [&](run::NameId name) { kinds[name] = std::min(kinds[name], EventKind::Op); };
    for (const run::Allocation& block : trace.allocations.blocks)
        std::ranges::for_each(std::array{block.op, block.freedIn}, isOfOp);
    for (const run::OutOfMemory& failure : trace.allocations.failures)
        isOfOp(failure.op);
    for (const run::LaunchedOp& op : trace.launchedOps)
        isOfOp(op.name);
    for (Id id = 1; id <= trace.names.size(); ++id)
        trace.names[id] = eventName(disguise, kinds[id], trace.names[id]);
    // The sums go by what names say, and some names say less now.
    trace.sums = trace.events.isHeld() ? run::SumsCache() : run::SumsCache(nullptr);
    for (Id id = 1; id <= trace.tracks.size(); ++id)
        if (run::Track& track = trace.tracks[id]; track.name != "main thread")
            track.name = concat(track.kind == run::TrackKind::Stream ? "Stream " : "Thread ", track.number);

    if (notes == NoteText::Remove)
        run.notes = {};
}

} // namespace

void redact(sessions::Session& session, NoteText notes) {
    Disguise disguise(session);
    for (Run& run : session.runs) {
        Columns fields{disguise, "runs"};
        sessions::format::describeRun(fields, run);
        sessions::format::forEachTable(run, [&]<class Rows>(Text table, Rows& rows, auto describe) {
            using Row = typename Rows::value_type;
            Columns columns{
                .disguise = disguise, .table = table, .isOfTrace = run.origin == run::Origin::Trace};
            Row blank{}; // So that a column with no rule is found even where its table is empty.
            describe(columns, blank);
            // The long tables have no text, and stay where they are.
            for (Id id = 1; id <= rows.size() && !std::is_same_v<Rows, run::LongTable<Row>>; ++id) {
                if constexpr (std::is_same_v<Row, ir::Node>)
                    columns.isExecutors =
                        !run.isCompiled() && !ir::isFromDynamo(run.program) && ir::isPrim(rows[id].kind);
                describe(columns, rows.change(id));
            }
        });
        redactByRow(run, disguise, notes);
        redactCompilersWords(run);
        redactEnvironment(run);
    }
}

} // namespace fusescope::reports
