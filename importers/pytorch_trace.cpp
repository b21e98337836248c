// Reads torch.profiler's JSON as a stream, in three stages that run side by side: one thread unpacks the
// file, one cuts the text into events, and this one parses each and hands it to a RunAssembler. An event
// that cannot be parsed is counted and skipped, so a trace that is damaged or cut short still opens.

#include "core/run/trace_steps.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/collective_table.h"
#include "importers/importers.h"
#include "importers/json_splitter.h"
#include "importers/run_assembler.h"
#include "importers/step_finder.h"
#include "importers/trace_event.h"

#include <nlohmann/json.hpp>

namespace fusescope::importers {
namespace {

using namespace profiler;
using namespace run;
using Json = nlohmann::json;

constexpr std::string_view stepPrefix = "ProfilerStep#";

/// None for what repeats other events: the profiler's own span, and the ranges, waits, events and counters
/// that it draws on a device's streams.
std::optional<EventKind> kindOf(const TraceEvent& event) {
    const std::string_view category = event.category;
    if (category == "cpu_op" || category == "Operator")
        return event.name.starts_with(stepPrefix) ? EventKind::Range : EventKind::Op;
    if (category.ends_with("_runtime") || category.ends_with("_driver") || category == "Runtime")
        return EventKind::Api;
    if (category == "kernel" || category == "Kernel")
        return EventKind::Kernel;
    if (category == "gpu_memcpy" || category == "Memcpy")
        return EventKind::Memcpy;
    if (category == "gpu_memset" || category == "Memset")
        return EventKind::Memset;
    if (category == "Trace" || category == "gpu_user_annotation" || category == "cuda_sync" ||
        category == "xpu_sync" || category == "cuda_event" || category == "cuda_profiler_range" ||
        category == "xpu_scope_profiler")
        return std::nullopt;
    // The autograd profiler, which came before Kineto, has no categories.
    return event.process == "CPU functions" ? EventKind::Op : EventKind::Range;
}

/// Arrows repeat what correlations say, and are a third of a trace. PyTorch writes the phase first.
bool isFlowEvent(std::string_view text) {
    text = trim(text.substr(1, 40));
    return text.starts_with(R"("ph": "s")") || text.starts_with(R"("ph": "f")");
}

std::int64_t integerAt(const Json& object, const char* key, std::int64_t otherwise = 0) {
    return object.contains(key) && object[key].is_number_integer() ? object[key].get<std::int64_t>()
                                                                   : otherwise;
}

Gpu readGpu(const Json& properties, int position) {
    const auto count = [&](const char* key) { return toCount(integerAt(properties, key)); };
    const bool hasName = properties.contains("name") && properties["name"].is_string();
    const std::string name = hasName ? properties["name"].get<std::string>() : "";
    // ROCm leaves some GPUs without a name. Only AMD's have 64 threads in a warp.
    const bool isUnnamedAmd = name.empty() && count("warpSize") == 64;
    return {.index = toCount(integerAt(properties, "id", position)),
            .name = isUnnamedAmd ? "AMD GPU" : name,
            .computeMajor = count("computeMajor"),
            .computeMinor = count("computeMinor"),
            .multiprocessors = count("numSms"),
            .maxThreads = count("maxThreadsPerMultiprocessor"),
            .registers = count("regsPerMultiprocessor"),
            .sharedBytes = count("sharedMemPerMultiprocessor"),
            .memoryBytes = toBytes(integerAt(properties, "totalGlobalMem"))};
}

/// Consecutive entries of `traceEvents`, end to end.
struct Entries {
    static constexpr std::size_t usualBytes = 1 << 20;

    std::string text;
    std::vector<std::size_t> ends;
    bool isLast = false;
    bool isClosed = false; ///< The list's closing bracket was reached.
};

class TraceReader {
public:
    TraceReader(const std::filesystem::path& file, const ImportProgress& progress)
        : assembler_(file), progress_(progress),
          fileBytes_(static_cast<double>(std::filesystem::file_size(file))), stream_(file),
          splitter_(stream_, [this](std::int64_t bytes) { onRead(bytes); }) {}

    StreamedRun read() {
        assembler_.run().environment["source"] = "PyTorch profiler";
        const bool isWhole = splitter_.peek() == '[' ? readEvents() : readMembers();
        if (!isWhole && assembler_.empty())
            throw UserError("it is cut short before its first whole event. Copy it again");
        Table<std::string>& warnings = assembler_.run().warnings;
        // Looking past the end makes gzip verify its checksum.
        if (isWhole && splitter_.peek())
            warnings.add("The text that follows the trace in this file was not read.");
        if (!stream_.damage().empty())
            warnings.add(concat("Events may be missing or wrong: ", stream_.damage(), '.'));
        else if (!isWhole)
            warnings.add("The trace is cut short: only the events before the cut were read.");
        for (const auto& open : begun_)
            malformed_ += std::ssize(open.second);
        if (malformed_ > 0)
            warnings.add(concat("Left out ", plural(malformed_, "event"), " that could not be read."));
        for (Call& step : !served_.empty()   ? served_
                          : !marked_.empty() ? marked_
                                             : (marked_ = finder_.steps(ops_->arguments)))
            assembler_.addCall(std::move(step));
        noteOptions();
        return assembler_.finish(clockStartNs_, ops_);
    }

private:
    void noteOptions() {
        const bool hasShapes = ops_->arguments.hasShapes();
        hasStacks_ = hasStacks_ || ops_->arguments.hasCallStacks();
        ops_->makesNodes = hasShapes || hasStacks_;
        std::vector<std::string_view> lacking;
        for (const auto& [has, what] :
             {std::pair(hasOps_, "ops"), {hasShapes, "shapes"}, {hasStacks_, "stacks"}})
            if (!has)
                lacking.emplace_back(what);
        if (!lacking.empty())
            assembler_.run().environment["lacks"] = join(lacking, ", ");
    }

    void onRead(std::int64_t bytes) const {
        const double done = std::min(1.0, static_cast<double>(stream_.position()) / fileBytes_);
        if (bytes > maxTraceBytes)
            refuseTraceSize("unpacks to over", static_cast<double>(maxTraceBytes));
        // Gzip does not tell the unpacked size, but a trace's ratio is steady enough to refuse early.
        const double expected = static_cast<double>(bytes) / done;
        if (bytes > 200'000'000 && expected > 1.5 * maxTraceBytes)
            refuseTraceSize("would unpack to about", expected);
        progress_(done);
    }

    /// These two return whether they reached the closing bracket.
    bool readMembers() {
        for (splitter_.skip(); splitter_.peek() != '}';) {
            const std::string key(splitter_.value().value_or(""));
            if (key == "\"traceEvents\"" && splitter_.peek() == '[') {
                if (!readEvents())
                    return false;
            } else if (const auto value = splitter_.value()) {
                readMember(key, *value);
            } else {
                return false;
            }
        }
        splitter_.skip();
        return true;
    }

    bool readEvents() {
        splitter_.skip();
        // Cutting the text into events takes nearly as long as parsing them, so another thread does it.
        Entries current;
        Entries ahead;
        for (cutEntries(current);;) {
            std::future<void> next;
            if (!current.isLast)
                next = std::async(std::launch::async, [&] { cutEntries(ahead); });
            for (std::size_t start = 0; const std::size_t end : current.ends) {
                const auto event = parser_.parse(std::string_view(current.text).substr(start, end - start));
                malformed_ += event && add(*event) ? 0 : 1;
                start = end;
            }
            if (current.isLast)
                break;
            next.get();
            std::swap(current, ahead);
        }
        return current.isClosed;
    }

    void cutEntries(Entries& entries) {
        entries.text.clear();
        entries.ends.clear();
        while (entries.text.size() < Entries::usualBytes && !entries.isLast) {
            entries.isClosed = splitter_.peek() == ']';
            const auto text = entries.isClosed ? std::nullopt : splitter_.value();
            entries.isLast = !text;
            if (text && !isFlowEvent(*text))
                entries.ends.push_back(entries.text.append(*text).size());
        }
        if (entries.isClosed)
            splitter_.skip();
        entries.text.append(JsonSplitter::padding, ' ');
    }

    void readMember(std::string_view key, std::string_view text) {
        auto& environment = assembler_.run().environment;
        if (key == "\"baseTimeNanoseconds\"") {
            clockStartNs_ = wholeNumber(trim(text)).value_or(0);
        } else if (key == "\"distributedInfo\"") {
            readJob(Json::parse(text, nullptr, false));
        } else if (key == "\"deviceProperties\"") {
            for (int position = 0; const Json& properties : Json::parse(text, nullptr, false))
                assembler_.addGpu(readGpu(properties, position++));
        } else if (key == "\"cuda_runtime_version\"") {
            if (const auto number = wholeNumber(trim(text)))
                environment["cuda"] = concat(*number / 1000, '.', *number % 1000 / 10);
        }
    }

    void readJob(const Json& job) {
        if (const std::int64_t rank = integerAt(job, "rank", -1); rank >= 0)
            assembler_.run().rank = toCount(rank);
        assembler_.run().worldSize = toCount(integerAt(job, "world_size"));
        for (const Json& told :
             job.contains("pg_config") && job["pg_config"].is_array() ? job["pg_config"] : Json::array()) {
            const auto textAt = [&](const char* key) {
                return told.contains(key) && told[key].is_string() ? told[key].get<std::string>() : "";
            };
            ProcessGroup& group = collectives_.group(textAt("pg_name"));
            group.description = textAt("pg_desc");
            group.ranks.clear();
            for (const Json& rank :
                 told.contains("ranks") && told["ranks"].is_array() ? told["ranks"] : Json::array())
                group.ranks.push_back(rank.is_number_integer() ? toCount(rank.get<std::int64_t>()) : 0);
        }
    }

    /// A kernel of NCCL's tells of itself. A range of Gloo's has only its tensors.
    void noteCollective(const TraceEvent& given, const Event& event) {
        const auto& told = given.collective;
        if (event.onGpu() ? told.op.empty() : !isCollectiveEvent(given.name, false))
            return;
        CollectiveKind kind{told.group.empty() ? 0 : collectives_.idOfGroup(told.group),
                            std::string(collectiveOp(event.onGpu() ? told.op : given.name))};
        ArgumentTable arguments;
        describeTensors(
            event.onGpu() ? std::vector<ir::TensorType>{{std::string(told.dtype), {{concat(told.elements)}}}}
                          : arguments[arguments.add(given)].tensors,
            true, kind);
        collectives_.add(kind, {.sequence = told.sequence, .start = event.start});
    }

    /// Ids that are not numbers get negative ones.
    std::int64_t idOf(std::string_view text) {
        if (const auto number = wholeNumber(text.substr(text.starts_with("stream ") ? 7 : 0)))
            return *number;
        return madeUpIds_.try_emplace(std::string(text), -2 - std::ssize(madeUpIds_)).first->second;
    }

    TrackId threadOf(const TraceEvent& event) {
        const std::int64_t process = idOf(event.process);
        const std::int64_t thread = idOf(event.thread);
        const Id known = assembler_.run().trace.tracks.size();
        const TrackId track = assembler_.thread(process, thread);
        if (track > known && (process < -1 || thread < -1))
            assembler_.nameThread(process, thread,
                                  concat(process < -1 ? event.process : "", ' ', event.thread));
        return track;
    }

    /// Returns false if it lacks what its phase needs.
    bool add(const TraceEvent& event) {
        if (event.phase == "M" && event.name == "thread_name")
            assembler_.nameThread(idOf(event.process), idOf(event.thread), event.label);
        const bool isMemory = (event.name == "[memory]" || event.name == "[OutOfMemory]") &&
                              (event.bytesAllocated || event.bytesChanged);
        if (!isMemory && event.phase != "X" && event.phase != "B" && event.phase != "E")
            return !event.phase.empty() || event.name.empty();
        if (!event.startNs)
            return false;
        if (isMemory)
            addMemory(event);
        else if (event.phase == "E")
            return endSpan(event);
        else if (const auto kind = kindOf(event))
            addSpan(event, *kind);
        return true;
    }

    void addMemory(const TraceEvent& given) {
        const auto told = [](std::optional<std::int64_t> bytes) {
            return bytes ? toBytes(*bytes) : BlockTable::untold;
        };
        assembler_.addMemory(
            {{.time = given.startNs.value_or(0),
              .address = given.address,
              .bytes = std::clamp(given.bytesChanged.value_or(0), -maxTraceBytesInUse, maxTraceBytesInUse),
              .total = told(given.bytesAllocated),
              .reserved = given.onHost ? BlockTable::untold : told(given.bytesReserved),
              .device = given.onHost ? hostDevice : toCount(given.device.value_or(0)),
              .thread = static_cast<std::int32_t>(idOf(given.thread))},
             given.name != "[memory]"});
    }

    void addSpan(const TraceEvent& given, EventKind kind) {
        const std::int64_t start = given.startNs.value_or(0);
        LooseEvent loose{{.start = start, .end = start + given.durationNs, .kind = kind}, given.correlation};
        Event& event = loose.event;
        event.name = assembler_.builder().name(given.name);
        if (event.onGpu()) {
            event.track = assembler_.stream(given.device ? *given.device : idOf(given.process),
                                            given.stream ? *given.stream : idOf(given.thread));
            event.launch = assembler_.builder().launch(given.launch);
        } else {
            event.track = threadOf(given);
        }
        if (kind == EventKind::Op)
            describeOp(given, event);
        if (given.phase == "B") {
            begun_[{idOf(given.process), idOf(given.thread)}].push_back(loose);
            return;
        }
        assembler_.add(loose);
        noteCollective(given, event);
        if (kind == EventKind::Range)
            noteRange(given, event);
        if (marked_.empty() && (kind == EventKind::Range || kind == EventKind::Op))
            finder_.add(event, given.name);
    }

    /// See OpTracer::add() for these two fields.
    void describeOp(const TraceEvent& given, Event& op) {
        hasOps_ = true;
        op.launch = ops_->arguments.add(given);
        // Each thread counts for itself, and what a checkpoint computes again is on another.
        forwardThread_ = forwardThread_ != 0 ? forwardThread_ : given.forwardThread;
        const std::int64_t sequence = given.sequence.value_or(-1);
        if (sequence >= 0 && sequence < INT32_MAX &&
            (given.forwardThread == 0 || given.forwardThread == forwardThread_))
            op.node = static_cast<Id>(sequence + 1) * (given.forwardThread != 0 ? -1 : 1);
    }

    void noteRange(const TraceEvent& given, const Event& range) {
        if (given.category == "python_function")
            hasStacks_ = true;
        else if (given.name.starts_with(stepPrefix))
            marked_.push_back(
                {std::string(given.label.empty() ? given.name : given.label), range.start, range.end});
        else if (const auto batch = run::Batch::ofRange(given.name))
            served_.push_back({batch->inWords(), range.start, range.end});
    }

    bool endSpan(const TraceEvent& given) {
        std::vector<LooseEvent>& open = begun_[{idOf(given.process), idOf(given.thread)}];
        if (open.empty())
            return false;
        Event& event = open.back().event;
        event.end = std::max(event.start, given.startNs.value_or(0));
        assembler_.add(open.back());
        open.pop_back();
        return true;
    }

    RunAssembler assembler_;
    CollectiveTable collectives_{assembler_.run().communication};
    const ImportProgress& progress_;
    double fileBytes_;
    ReadAhead stream_;
    JsonSplitter splitter_;
    TraceEventParser parser_;
    std::map<std::string, std::int64_t> madeUpIds_;
    std::map<std::pair<std::int64_t, std::int64_t>, std::vector<LooseEvent>> begun_;
    std::shared_ptr<OpRecords> ops_ = std::make_shared<OpRecords>();
    std::vector<Call> marked_;
    std::vector<Call> served_;
    StepFinder finder_;
    std::int64_t forwardThread_ = 0;
    bool hasOps_ = false;
    bool hasStacks_ = false;
    std::int64_t malformed_ = 0;
    std::int64_t clockStartNs_ = 0;
};

} // namespace

StreamedRun importPytorchTrace(const std::filesystem::path& file, const ImportProgress& progress) {
    return TraceReader(file, progress).read();
}

} // namespace fusescope::importers
