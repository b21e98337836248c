#include "core/support/text.h"
#include "reports/data/export.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <utility>

namespace fusescope::reports {
namespace {

using namespace run;
using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// In exact decimals, which a double could not give.
std::string microseconds(std::int64_t nanoseconds) {
    const std::int64_t size = std::abs(nanoseconds);
    return (nanoseconds < 0 ? "-" : "") + std::to_string(size / 1000) + '.' +
           std::to_string(1000 + size % 1000).substr(1);
}

Json propertiesOf(const Table<Gpu>& gpus) {
    Json list = Json::array();
    for (const Gpu& gpu : gpus)
        list.push_back({{"id", gpu.index},
                        {"name", gpu.name},
                        {"computeMajor", gpu.computeMajor},
                        {"computeMinor", gpu.computeMinor},
                        {"numSms", gpu.multiprocessors},
                        {"maxThreadsPerMultiprocessor", gpu.maxThreads},
                        {"regsPerMultiprocessor", gpu.registers},
                        {"sharedMemPerMultiprocessor", gpu.sharedBytes},
                        {"totalGlobalMem", gpu.memoryBytes}});
    return list;
}

class TraceWriter {
public:
    TraceWriter(const Run& run, std::ostream& out)
        : run_(run), trace_(run.trace), out_(out),
          launchesDirectly_(static_cast<std::size_t>(trace_.events.size()) + 1) {
        for (const std::string& name : trace_.names)
            names_.add(dump(name));
        for (const Track& track : trace_.tracks)
            places_.add(concat(R"("pid":)", track.owner, R"(,"tid":)", track.number));
        for (const Event& event : trace_.events)
            if (event.kind == EventKind::Api || event.onGpu())
                launchesDirectly_[static_cast<std::size_t>(event.parent)] = true;
    }

    void write() {
        out_ << R"({"schemaVersion":1,"displayTimeUnit":"ns","traceName":)" << dump(run_.name)
             << R"(,"deviceProperties":)" << dump(propertiesOf(trace_.gpus));
        if (run_.rank >= 0)
            out_ << R"(,"distributedInfo":{"rank":)" << run_.rank << '}';
        out_ << R"(,"traceEvents":[)";
        writeTrackNames();
        writeCalls();
        for (EventId id = 1; id <= trace_.events.size(); ++id)
            writeEvent(id);
        writeMemory();
        out_ << "\n]}\n";
    }

private:
    std::ostream& open(const char* phase) {
        return out_ << std::exchange(separator_, ",\n") << R"({"ph":")" << phase << "\",";
    }

    std::ostream& openSpan(const char* category, const std::string& name, const std::string& place,
                           std::int64_t start, std::int64_t end) {
        return open("X") << R"("cat":")" << category << R"(","name":)" << name << ',' << place << R"(,"ts":)"
                         << microseconds(start) << R"(,"dur":)" << microseconds(end - start)
                         << R"(,"args":{)";
    }

    std::string firstThread() const {
        const auto found = std::ranges::find(trace_.tracks, TrackKind::Thread, &Track::kind);
        return found == trace_.tracks.end() ? R"("pid":1,"tid":1)"
                                            : places_[static_cast<Id>(found - trace_.tracks.begin()) + 1];
    }

    void writeTrackNames() {
        std::set<std::int64_t> named;
        for (TrackId id = 0; const Track& track : trace_.tracks) {
            const std::string& place = places_[++id];
            open("M") << R"("name":"thread_name",)" << place << R"(,"args":{"name":)" << dump(track.name)
                      << "}}";
            if (named.insert(track.owner).second)
                open("M") << R"("name":"process_name",)" << place << R"(,"args":{"name":)"
                          << dump(track.kind == TrackKind::Stream ? concat("GPU ", track.owner) : run_.name)
                          << "}}";
        }
    }

    /// An imported run's calls were made from ranges that it still has.
    void writeCalls() {
        if (run_.isImported())
            return;
        const std::string place = firstThread();
        for (CallId id = 0; const Call& call : trace_.calls)
            openSpan("user_annotation", concat("\"ProfilerStep#", ++id, '"'), place, call.start, call.end)
                << R"("inputs":)" << dump(call.inputs) << "}}";
    }

    const char* categoryOf(EventId id) const {
        switch (trace_.events[id].kind) {
        case EventKind::Node: // One that launches work with no op in between has to stand for the op.
            return launchesDirectly_[static_cast<std::size_t>(id)] ? "cpu_op" : "node";
        case EventKind::Op:
            return "cpu_op";
        case EventKind::Api:
            return "cuda_runtime";
        case EventKind::Kernel:
            return "kernel";
        case EventKind::Memcpy:
            return "gpu_memcpy";
        case EventKind::Memset:
            return "gpu_memset";
        default:
            return "user_annotation";
        }
    }

    void writeEvent(EventId id) {
        const Event& event = trace_.events[id];
        const bool isLaunched =
            event.onGpu() && event.parent != 0 && trace_.events[event.parent].kind == EventKind::Api;
        openSpan(categoryOf(id), names_[event.name], places_[event.track], event.start, event.end)
            << R"("event":)" << id;
        if (event.node != 0)
            out_ << R"(,"node":)" << event.node;
        if (isLaunched || event.kind == EventKind::Api)
            out_ << R"(,"correlation":)" << (isLaunched ? event.parent : id);
        if (event.onGpu())
            writeLaunch(event);
        out_ << "}}";
        if (isLaunched) {
            writeFlowEnd("s", id, trace_.events[event.parent]);
            writeFlowEnd("f", id, event);
        }
    }

    void writeLaunch(const Event& event) {
        const Track& track = trace_.tracks[event.track];
        const Launch launch = event.launch != 0 ? trace_.launches[event.launch] : Launch{};
        const auto list = [](const std::array<int, 3>& extents) {
            return concat('[', join(extents, ","), ']');
        };
        out_ << R"(,"device":)" << track.owner << R"(,"stream":)" << track.number;
        if (event.kind == EventKind::Kernel)
            out_ << R"(,"grid":)" << list(launch.grid) << R"(,"block":)" << list(launch.block)
                 << R"(,"registers per thread":)" << launch.registers << R"(,"shared memory":)"
                 << launch.sharedBytes;
        else
            out_ << R"(,"bytes":)" << launch.bytes;
        if (launch.inGraph)
            out_ << R"(,"graph id":1)";
    }

    void writeFlowEnd(const char* phase, EventId id, const Event& at) {
        open(phase) << R"("cat":"ac2g","name":"ac2g","bp":"e","id":)" << id << ',' << places_[at.track]
                    << R"(,"ts":)" << microseconds(at.start) << '}';
    }

    void writeMemory() {
        const std::string place = firstThread();
        for (const MemorySample& sample : trace_.memory)
            open("i") << R"("s":"t","name":"[memory]",)" << place << R"(,"ts":)" << microseconds(sample.time)
                      << R"(,"args":{"Device Type":)" << (sample.device < 0 ? 0 : 1) << R"(,"Device Id":)"
                      << sample.device << R"(,"Total Allocated":)" << sample.bytes << "}}";
    }

    const Run& run_;
    const Trace& trace_;
    std::ostream& out_;
    std::vector<bool> launchesDirectly_; ///< By EventId.
    Table<std::string> names_;           ///< As JSON.
    Table<std::string> places_;          ///< Each track's process and thread, as JSON.
    const char* separator_ = "\n";
};

} // namespace

void exportChromeTrace(const Run& run, std::ostream& out) {
    TraceWriter(run, out).write();
}

} // namespace fusescope::reports
