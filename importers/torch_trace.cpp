// Rebuilds a torch.compile run from a TORCH_TRACE log. Each record's kind picks a function of LogReader,
// which adds the plans, graphs, breaks, guards or kernels that the record prints.

#include "importers/torch_trace.h"

#include "core/ir/compile/causes.h"
#include "core/ir/compile/compile_times.h"
#include "core/ir/compile/failed_guard.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/compile/text_graphs.h"
#include "core/ir/passes.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/cache_events.h"
#include "importers/dynamo_messages.h"
#include "importers/named_kernels.h"
#include "importers/run_assembler.h"
#include "importers/torch_trace_records.h"
#include "importers/trace_event.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ir::textBetween;

constexpr std::int64_t longestTimerNs = 86'400'000'000'000;

/// As in python/fusescope/guards.py: thousands only check that the model's parts are still the same objects.
bool isRoutineGuard(std::string_view guard) {
    constexpr std::array signs{"._modules", "._parameters", "._buffers", "_hooks",  "__dict__",
                               "G[",        "hasattr(",     ".__class",  ".__code", ".__defaults"};
    return !contains(guard, "L[") ||
           std::ranges::any_of(signs, [&](const char* sign) { return contains(guard, sign); });
}

/// With their types.
std::string_view argumentsOf(std::string_view graph) {
    return textBetween(graph, "def forward(", "):\n");
}

class LogReader {
public:
    explicit LogReader(TorchTrace& result)
        : result_(result), run_(result.run), program_(run_.program), graphs_(program_),
          messages_(program_, graphs_), caches_(program_) {}

    void read(const fs::path& file, const ImportProgress& progress) {
        using Taker = void (LogReader::*)(const TraceRecord&);
        static const std::map<std::string, Taker, std::less<>> takers{
            {"str", &LogReader::takeString},
            {"dynamo_start", &LogReader::takeStart},
            {"dynamo_graph_break_reason", &LogReader::takeBreak},
            {"recompile_reasons", &LogReader::takeFailedGuards},
            {"dynamo_output_graph", &LogReader::takeGraph},
            {"optimize_ddp_split_child", &LogReader::takePart},
            {"aot_inference_graph", &LogReader::takeGraph},
            {"aot_forward_graph", &LogReader::takeGraph},
            {"aot_backward_graph", &LogReader::takeGraph},
            {"inductor_post_grad_graph", &LogReader::takeGraph},
            {"after_post_grad_graph", &LogReader::takeGraph},
            {"inductor_output_code", &LogReader::takeCode},
            {"dynamo_cpp_guards_str", &LogReader::takeGuards},
            {"fx_graph_cache_hit", &LogReader::takeCacheEvent},
            {"fx_graph_cache_miss", &LogReader::takeCacheEvent},
            {"fx_graph_cache_bypass", &LogReader::takeCacheEvent},
            {"aotautograd_cache_hit", &LogReader::takeCacheEvent},
            {"aotautograd_cache_miss", &LogReader::takeCacheEvent},
            {"aotautograd_cache_bypass", &LogReader::takeCacheEvent},
            {"inductor_runtime_and_tensor_meta", &LogReader::takeEstimate},
            {"graph_execution", &LogReader::takeOrder},
            {"chromium_event", &LogReader::takeTimer},
            {"symbolic_shape_specialization", &LogReader::takeSpecialization},
            {"compilation_metrics", &LogReader::takeMetrics},
            {"bwd_compilation_metrics", &LogReader::takeMetrics}};
        std::set<std::string, std::less<>> kinds;
        for (const auto& entry : takers)
            kinds.insert(entry.first);
        const RecordsRead read = readTraceRecords(
            file, kinds,
            [&](const TraceRecord& record) {
                if (record.line.contains("rank") && record.line["rank"].is_number_unsigned())
                    run_.rank = static_cast<int>(
                        std::min<std::uint64_t>(record.line["rank"].get<std::uint64_t>(), INT32_MAX));
                (this->*takers.at(record.kind))(record);
            },
            progress);
        if (read.isCutShort ||
            std::ranges::any_of(frames_, [](const auto& each) { return !each.second.isDone; }))
            run_.warnings.add("The log is cut short: only what came before the cut was read.");
        if (read.unreadable > 0)
            run_.warnings.add(
                concat("Left out ", plural(read.unreadable, "line"), " that could not be read."));
        if (cacheHits_ > 0)
            run_.environment["cache_hits"] = concat(cacheHits_);
        ir::placeBreaks(program_);
        std::vector<ir::CompileTimer> timers;
        for (auto& [frame, timer] : endedTimers_) {
            timer.plan = frame->plan;
            timers.push_back(std::move(timer));
        }
        ir::addCompileTimes(program_, std::move(timers));
    }

private:
    /// What Inductor is handed: a frame's graph, or each of those that DDP cuts it into.
    struct Part {
        ir::PlanId plan = 0;
        ir::PlanId backward = 0;
        std::string backwardArguments;
    };

    struct Frame {
        ir::Plan row;
        ir::PlanId plan = 0; ///< It gets one only once there is something to say of it.
        std::vector<Part> parts;
        std::size_t partsCut = 0; ///< These two count from Dynamo's graph, since Dynamo may start over.
        std::size_t partsBegun = 0;
        ir::PlanId lastBackward = 0;
        bool isDone = false;
    };

    Frame& frameOf(const TraceRecord& record) {
        const std::pair<int, int> id{toCount(record.line.at("frame_id")),
                                     toCount(record.line.value("frame_compile_id", 0))};
        return frames_
            .try_emplace(id, Frame{{.kind = ir::PlanKind::Eager,
                                    .name = "frame",
                                    .frame = id.first,
                                    .recompilation = id.second}})
            .first->second;
    }

    ir::PlanId planOf(Frame& frame) {
        return frame.plan = frame.plan != 0 ? frame.plan : program_.plans.add(frame.row);
    }

    /// The first of a graph that is not known to be cut is the frame's own plan.
    Part& partAt(Frame& frame, std::size_t index) {
        const ir::PlanId whole = planOf(frame);
        while (frame.parts.size() <= index)
            frame.parts.push_back(
                {frame.parts.empty() && frame.partsCut == 0
                     ? whole
                     : program_.plans.add({.kind = ir::PlanKind::Forward, .parent = whole})});
        return frame.parts[index];
    }

    Part& currentPart(Frame& frame) { return partAt(frame, std::max<std::size_t>(frame.partsBegun, 1) - 1); }

    ir::PlanId backwardOf(Frame& frame, Part& part) {
        if (part.backward == 0)
            part.backward = program_.plans.add({.kind = ir::PlanKind::Backward, .parent = part.plan});
        return frame.lastBackward = part.backward;
    }

    /// Nothing names the part that a backward graph's code is of. They are compiled as they first run, the
    /// last part's first, and a part that gets no gradient is passed over.
    Part& partAwaitingBackward(Frame& frame) {
        Part* found = &currentPart(frame);
        const std::string_view arguments = argumentsOf(lastGraph_);
        int best = 0;
        for (Part& part : frame.parts) {
            const bool awaits =
                part.backward != 0 && ir::passAt(program_, part.backward, ir::Stage::Optimized) == 0;
            const int fit = part.backwardArguments == arguments ? 2 : 1;
            if (awaits && fit >= best)
                std::tie(found, best) = std::pair(&part, fit);
        }
        return *found;
    }

    void takeString(const TraceRecord& record) { strings_[record.body().at(1)] = record.body().at(0); }

    void takeStart(const TraceRecord& record) {
        const Json& stack = record.body().at("stack");
        const Json& own = stack.at(stack.size() - 1);
        const std::string name = own.at("name");
        Frame& frame = frameOf(record);
        ir::Plan& row =
            frame.plan != 0 ? program_.plans[frame.plan] : frame.row; // A failed guard is logged first.
        row.name = ir::planAndFunctionName(name).first;
        row.location =
            graphs_.locate(strings_[own.at("filename")], toCount(own.at("line")), name, own.value("loc", ""));
        row.calledFrom = stackOf(stack, stack.size() - 1);
    }

    ir::LocationId stackOf(const Json& frames, std::size_t count) {
        constexpr std::size_t mostFrames = 200;
        ir::LocationId stack = 0;
        for (std::size_t at = count - std::min(count, mostFrames); at < count; ++at)
            if (const std::string& path = strings_[frames.at(at).at("filename")];
                !contains(path, "/torch/_dynamo/") && !path.ends_with("/nn/modules/module.py"))
                stack = graphs_.locate(path, toCount(frames[at].at("line")),
                                       frames[at].at("name").get<std::string>(), frames[at].value("loc", ""),
                                       stack);
        return stack;
    }

    void takeEstimate(const TraceRecord& record) {
        const Json told = Json::parse(record.payload);
        double ns = 0;
        for (const Json& op : told.at("ops"))
            ns += op.value("estimated_runtime_ns", 0.0);
        run_.communication.graphEstimates.add(
            {planOf(frameOf(record)), static_cast<std::int64_t>(std::clamp(ns, 0.0, 1e15))});
    }

    /// A graph that came from the cache has no compile id.
    void takeOrder(const TraceRecord& record) {
        const Json told = Json::parse(record.payload);
        for (const Json& graph : told.at("graph_execution_order")) {
            const std::string id = graph.at("compile_id").is_string() ? graph["compile_id"] : "";
            const auto frame =
                frames_.find({toCount(wholeNumber(id.substr(0, id.find('/'))).value_or(INT32_MAX)),
                              toCount(wholeNumber(id.substr(id.find('/') + 1)).value_or(0))});
            if (frame != frames_.end())
                run_.communication.graphRuns.add(planOf(frame->second));
        }
    }

    void takeBreak(const TraceRecord& record) { messages_.addBreak(planOf(frameOf(record)), record.payload); }

    /// A size or a number that had changed was made symbolic, and a line needed it exact after all.
    void takeSpecialization(const TraceRecord& record) {
        const Json& stack = record.body().at("user_stack");
        const ir::PlanId plan = frameOf(record).plan;
        for (const Json& source :
             plan != 0 && stack.is_array() ? record.body().at("sources") : Json::array()) {
            ir::Guard exact{.expression = source.get<std::string>() + " == 0"};
            ir::tidyGuard(exact);
            const std::string subject = ir::readFailedGuard(exact.expression).subject;
            for (ir::GuardId id = 1; id <= program_.guards.size(); ++id)
                if (ir::Guard& guard = program_.guards[id];
                    guard.fallback == plan && guard.cause != ir::GuardCause::Specialized &&
                    ir::readFailedGuard(guard.expression).subject == subject) {
                    guard.cause = ir::GuardCause::Specialized;
                    guard.location = stackOf(stack, stack.size());
                }
        }
    }

    /// These are most of a log, so they are not parsed. Those of the threads that build kernels have no
    /// frame.
    void takeTimer(const TraceRecord& record) {
        const std::string_view text = record.payload;
        const std::string_view kind =
            textBetween(text.substr(std::min(text.rfind("\"ph\":"), text.size())), " \"", "\"");
        if (!record.line.contains("frame_id") || (kind != "B" && kind != "E"))
            return;
        const std::string name(textBetween(text, "\"name\": \"", "\""));
        const std::string_view time = textBetween(text, "\"ts\": ", ",");
        const std::int64_t now =
            std::clamp<std::int64_t>(wholeNumber(time.substr(0, time.find('.'))).value_or(0), 0,
                                     INT64_MAX / 4000) *
            1000;
        if (std::vector<std::int64_t>& starts = openTimers_[name]; kind == "B") {
            starts.push_back(now);
        } else if (!starts.empty()) {
            if (now >= starts.back() && now - starts.back() < longestTimerNs)
                endedTimers_.push_back(
                    {&frameOf(record), {.name = name, .start = starts.back(), .end = now}});
            starts.pop_back();
        }
    }

    void takeFailedGuards(const TraceRecord& record) {
        const Json listed = Json::parse(record.payload, nullptr, false);
        Frame& frame = frameOf(record);
        for (const std::string& reason :
             listed.is_array() ? listed.get<std::vector<std::string>>() : std::vector{record.payload}) {
            const auto older = frames_.find(
                {frame.row.frame, toCount(wholeNumber(textBetween(reason, "/", ":")).value_or(-1))});
            if (older == frames_.end() || older->second.plan == 0 || older->second.plan >= planOf(frame) ||
                !contains(reason, ": "))
                continue;
            messages_.addFailedGuard(older->second.plan, frame.plan, reason.substr(reason.find(": ") + 2));
        }
    }

    void takeGraph(const TraceRecord& record) {
        if (contains(record.kind, "post_grad")) { // Only the code that follows says which plan it is of.
            lastGraph_ = record.payload;
            return;
        }
        Frame& frame = frameOf(record);
        program_.plans[planOf(frame)].kind = ir::PlanKind::Frame;
        if (record.kind == "dynamo_output_graph") {
            frame.partsCut = frame.partsBegun = 0;
            graphs_.addFxGraph(frame.plan, record.payload, "Dynamo", ir::Stage::Dynamo);
            return;
        }
        const bool isBackward = record.kind == "aot_backward_graph";
        Part& part = isBackward ? currentPart(frame) : partAt(frame, frame.partsBegun++);
        if (isBackward)
            part.backwardArguments = argumentsOf(record.payload);
        graphs_.addFxGraph(isBackward ? backwardOf(frame, part) : part.plan, record.payload, "AOTAutograd",
                           ir::Stage::Autograd);
    }

    void takePart(const TraceRecord& record) {
        Frame& frame = frameOf(record);
        const std::size_t index = frame.partsCut++;
        graphs_.addFxGraph(partAt(frame, index).plan, record.payload, "Dynamo", ir::Stage::Dynamo);
    }

    void takeCode(const TraceRecord& record) {
        Frame& frame = frameOf(record);
        lastCompiled_ = contains(textBetween(record.payload, "AOT ID: [", "]"), "backward")
                            ? backwardOf(frame, partAwaitingBackward(frame))
                            : currentPart(frame).plan;
        if (ir::passAt(program_, lastCompiled_, ir::Stage::Optimized) != 0)
            return;
        graphs_.addFxGraph(lastCompiled_, std::exchange(lastGraph_, {}), "optimized ATen", ir::Stage::Step);
        graphs_.addOutputCode(lastCompiled_, record.payload);
    }

    void takeCacheEvent(const TraceRecord& record) {
        caches_.add(planOf(frameOf(record)), record.kind, Json::parse(record.payload));
        if (!record.kind.starts_with("fx_graph"))
            return;
        cacheHits_ += record.kind.ends_with("hit") ? 1 : 0;
        if (const std::string_view key = textBetween(record.payload, "\"key\": \"", "\"");
            !key.empty() && lastCompiled_ != 0)
            result_.plansByCacheKey[std::string(key)].insert(lastCompiled_);
    }

    void takeGuards(const TraceRecord& record) {
        constexpr int mostGuards = 200;
        const ir::PlanId plan = frameOf(record).plan;
        int count = 0;
        for (const std::string_view line : split(record.payload, '\n')) {
            const std::string_view kind = textBetween(line, "+- ", ": ");
            if (plan == 0 || kind.empty() ||
                kind.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != kind.npos)
                continue;
            const std::string_view guard = line.substr(kind.data() + kind.size() + 2 - line.data());
            if (!isRoutineGuard(guard.substr(0, guard.find("  #"))) && ++count <= mostGuards)
                ir::tidyGuard(program_.guards[program_.guards.add(
                    {.plan = plan, .kind = std::string(kind), .expression = std::string(guard)})]);
        }
    }

    void takeMetrics(const TraceRecord& record) {
        const Json& metrics = record.body();
        const auto text = [&](const char* key) {
            return metrics.contains(key) && metrics[key].is_string() ? metrics[key].get<std::string>() : "";
        };
        Frame& frame = frameOf(record);
        frame.isDone = true;
        if (!text("pytorch_version").empty())
            run_.setup.torch = text("pytorch_version");
        const std::string failure = text("fail_reason");
        const ir::PlanId plan = record.kind.starts_with("bwd") ? frame.lastBackward
                                : failure.empty()              ? frame.plan
                                                               : planOf(frame);
        if (plan == 0)
            return;
        ir::Plan& row = program_.plans[plan];
        row.compileNs = metrics.contains("duration_us") && metrics["duration_us"].is_number()
                            ? std::int64_t{toCount(metrics["duration_us"])} * 1000
                            : 0;
        row.error =
            contains(lowerCase(failure), "recompile limit") || contains(text("fail_type"), "RecompileLimit")
                ? ir::recompileLimit
            : contains(text("fail_type"), "Unsupported") ? ir::frameSkipped
                                                         : std::string_view(failure).substr(0, 2000);
    }

    TorchTrace& result_;
    run::Run& run_;
    ir::Program& program_;
    ir::TextGraphs graphs_;
    DynamoMessages messages_;
    CacheEvents caches_;
    std::map<std::string, std::vector<std::int64_t>> openTimers_; ///< Their starts, by name.
    std::vector<std::pair<const Frame*, ir::CompileTimer>> endedTimers_;
    std::map<int, std::string> strings_;
    std::map<std::pair<int, int>, Frame> frames_; ///< By compile id.
    std::string lastGraph_;
    ir::PlanId lastCompiled_ = 0;
    int cacheHits_ = 0;
};

} // namespace

std::vector<fs::path> torchTraceLogsAt(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored))
        return {path};
    std::vector<fs::path> logs;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored))
        if (entry.is_regular_file(ignored) &&
            entry.path().filename().string().starts_with("dedicated_log_torch_trace"))
            logs.push_back(entry.path());
    std::ranges::sort(logs);
    return logs;
}

TorchTrace importTorchTrace(const fs::path& file, const ImportProgress& progress) {
    TorchTrace result{{.name = file.filename(),
                       .frontend = run::Frontend::Compile,
                       .origin = run::Origin::Log,
                       .device = run::Device::Imported,
                       .outcome = run::Outcome::Completed}};
    result.run.environment = {{"fusescope", version()}, {"source", "TORCH_TRACE log"}};
    LogReader(result).read(file, progress);
    return result;
}

void TorchTrace::join(run::Run trace) {
    run.trace = std::move(trace.trace);
    run.gpuMeasured = trace.gpuMeasured;
    run.environment["source"] += " and " + fact(trace, "source");
    run.environment.merge(trace.environment);
    run.rank = run.rank >= 0 ? run.rank : trace.rank;
    run.worldSize = trace.worldSize;
    std::swap(run.communication, trace.communication);
    run.communication.graphEstimates = std::move(trace.communication.graphEstimates);
    run.communication.graphRuns = std::move(trace.communication.graphRuns);
    run.clockStartNs = trace.clockStartNs;
    for (const std::string& warning : trace.warnings)
        run.warnings.add(warning);
    linkLoggedPlans(run, plansByCacheKey);
}

} // namespace fusescope::importers
