#include "sessions/validate.h"

#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/session.h"

#include <utility>

namespace fusescope::sessions {
namespace {

using namespace format;
using run::maxNesting;

[[noreturn]] void refuse(const char* table, Id row, const std::string& why) {
    throw UserError(concat("row ", row, " of ", table, ": ", why));
}

/// Checks one row's fields against their marks.
struct Checker {
    const char* table;
    Id row;

    void operator()(const char* name, const Id& id, Reference reference) const {
        const Id lowest = reference.rule == Reference::Required ? 1 : 0;
        if (id < lowest || id > (reference.rule == Reference::Earlier ? row - 1 : reference.rows))
            refuseReference(name, id, reference.rule);
    }

    void operator()(const char* name, const std::vector<Id>& ids, Reference reference) const {
        for (const Id id : ids)
            (*this)(name, id,
                    Reference{Reference::Required,
                              reference.rule == Reference::Earlier ? row - 1 : reference.rows});
    }

    void operator()(const char* name, const ir::Snapshot& graph, Spans spans) const {
        (*this)(name, graph, Reference{Reference::Required, spans.rows});
    }

    void operator()(const char* name, std::int64_t amount, Amount) const {
        if (amount < 0 || amount > maxMagnitude)
            refuse(table, row, concat(name, " is out of range"));
    }

    void operator()(const char* name, std::int64_t amount, Signed) const {
        if (amount < -maxMagnitude || amount > maxMagnitude)
            refuse(table, row, concat(name, " is out of range"));
    }

    void operator()(const char*, const std::string&, When) const {}
    template <class Field>
    void operator()(const char*, const Field&) const {}

    [[noreturn]] void refuseReference(const char* name, Id id, Reference::Rule rule) const {
        refuse(table, row,
               concat(name, " is ", id,
                      rule == Reference::Earlier ? ", which is not an earlier row"
                                                 : ", which is not a row that it may name"));
    }
};

template <class Rows, class Row>
void checkDepth(const char* table, const Rows& rows, Id Row::*parent) {
    std::vector<std::int16_t> depths{0};
    for (const Row& row : rows) {
        const int depth = depths[static_cast<std::size_t>(row.*parent)] + 1;
        if (depth > maxNesting)
            refuse(table, static_cast<Id>(depths.size()),
                   concat("it is nested deeper than the limit of ", maxNesting));
        depths.push_back(static_cast<std::int16_t>(depth));
    }
}

template <class Row>
void checkTimes(const char* table, const Table<Row>& rows) {
    for (Id id = 0; const Row& row : rows) {
        ++id;
        if (row.end < row.start)
            refuse(table, id, "it ends before it starts");
    }
}

/// `lastGraph` holds, for each node, the last graph that it was seen in.
void checkNesting(const ir::Program& program, ir::GraphId graph, std::vector<ir::GraphId>& lastGraph) {
    struct Open {
        ir::NodeId node;
        int blocks;
        int block = 0;
    };
    std::vector<Open> open{{0, 1}};
    for (const ir::VersionId version : program.graphs[graph]) {
        const ir::Node& node = program.versions[version];
        if (std::exchange(lastGraph[static_cast<std::size_t>(node.id)], graph) == graph)
            refuse("graphs", graph, concat("it holds node ", node.id, " (", node.kind, ") twice"));
        while (!open.empty() && open.back().node != node.parent)
            open.pop_back();
        if (open.empty() || node.block < open.back().block || node.block >= open.back().blocks)
            refuse("graphs", graph,
                   concat("node ", node.id, " (", node.kind, ") is outside its parent's block"));
        open.back().block = node.block;
        if (!node.blocks.empty())
            open.push_back({node.id, static_cast<int>(node.blocks.size())});
        if (open.size() > maxNesting)
            refuse("graphs", graph, concat("it is nested deeper than the limit of ", maxNesting));
    }
}

void checkProgram(const ir::Program& program) {
    for (Id id = 1; id <= program.versions.size(); ++id) {
        const Checker check{"node_versions", id};
        for (const ir::Output& output : program.versions[id].outputs) {
            check("an output's value", output.value, required(program.values));
            check("an output's type", output.type, required(program.types));
        }
    }
    std::vector<ir::GraphId> lastGraph(static_cast<std::size_t>(program.nodes.size()) + 1);
    for (Id id = 1; id <= program.graphs.size(); ++id)
        checkNesting(program, id, lastGraph);
    for (Id id = 1; id <= program.guards.size(); ++id) {
        const ir::Guard& guard = program.guards[id];
        if (guard.fallback != 0 && guard.fallback <= guard.plan)
            refuse("guards", id, "its fallback is not a later plan");
    }
    checkDepth("modules", program.modules, &ir::Module::parent);
    checkDepth("plans", program.plans, &ir::Plan::parent);
    checkDepth("locations", program.locations, &ir::Location::caller);
}

void checkEvent(Id id, const run::Event& event) {
    if (event.end < event.start)
        refuse("events", id, "it ends before it starts");
    if (static_cast<std::size_t>(event.kind) - 1 >= run::eventKinds.size())
        refuse("events", id, "its kind is unknown");
}

void checkTrace(const run::Trace& trace, const ir::Program& program) {
    checkTimes("calls", trace.calls);
    checkTimes("steps", trace.steps);
    checkTimes("allocations", trace.allocations.blocks);
    checkTimes("memory_spans", trace.allocations.spans);
    std::int64_t allBytes = 0; // Any sum of them must fit.
    for (Id id = 1; id <= trace.allocations.blocks.size(); ++id)
        if ((allBytes += std::abs(trace.allocations.blocks[id].bytes)) > 32 * maxMagnitude)
            refuse("allocations", id, "bytes is out of range");
    if (trace.events.isHeld()) {
        for (Id id = 0; const run::Event& event : trace.events)
            checkEvent(++id, event);
        checkDepth("events", trace.events, &run::Event::parent);
    }
    for (Id id = 1; id <= trace.guardOutcomes.size(); ++id) {
        const run::GuardOutcome& outcome = trace.guardOutcomes[id];
        if (outcome.input != 0 && outcome.input >= std::ssize(program.guards[outcome.guard].expected))
            refuse("guard_outcomes", id, "its guard has no such input");
    }
}

} // namespace

void format::validateRows(const std::vector<run::Event>& events, Id first, const EventLimits& limits) {
    for (Checker checker{"events", first}; const run::Event& event : events) {
        describeEvent(checker, event, limits);
        checkEvent(checker.row++, event);
    }
}

void format::validateRows(const std::vector<run::MemorySample>& samples, Id first, const EventLimits&) {
    for (Checker checker{"memory_samples", first}; const run::MemorySample& sample : samples) {
        describeMemorySample(checker, sample);
        ++checker.row;
    }
}

void validate(const run::Run& run) {
    const Checker fields{"runs", 1};
    describeRun(fields, run);
    forEachTable(run, [](const char* table, const auto& rows, auto describe) {
        if constexpr (requires { rows.isHeld(); })
            if (!rows.isHeld())
                return;
        Checker checker{table, 0};
        for (const auto& row : rows) {
            ++checker.row;
            describe(checker, row);
        }
    });
    checkProgram(run.program);
    checkTrace(run.trace, run.program);
}

} // namespace fusescope::sessions
