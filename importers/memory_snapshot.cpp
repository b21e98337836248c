// What torch.cuda.memory._dump_snapshot writes: the allocator's segments with their blocks, as they were at
// the end, and for each device the history that led there. The history may begin at any moment, so what was
// held before it is worked out backwards from the end.
//
// Sizes are those that were asked for, which is all that the history has.

#include "core/support/byte_stream.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "importers/importers.h"
#include "importers/memory_replay.h"
#include "importers/pickle.h"
#include "importers/run_assembler.h"
#include "importers/snapshot_stacks.h"

namespace fusescope::importers {
namespace {

using profiler::Doing;
using Value = Pickle::Value;

/// What a folded value stands for, in the two lowest bits of its number.
enum class Stands { Frame, Stack, Event };

std::int64_t folded(Stands what, std::size_t row) {
    return static_cast<std::int64_t>(row) * 4 + static_cast<int>(what);
}

/// 0 if it stands for no such thing.
Id rowOf(Value value, Stands what) {
    const bool isSuch = value.type == Value::Folded && value.number % 4 == static_cast<int>(what);
    return isSuch ? static_cast<Id>(value.number / 4) : 0;
}

std::int64_t numberOf(Value value) {
    return value.type == Value::Number ? value.number : 0;
}

struct Action {
    std::string_view name;
    MemoryEvent event;
};

/// One device's part of the file.
struct History {
    explicit History(std::shared_ptr<ScratchFile> file) : replay(std::move(file)) {}

    MemoryReplay replay;
    std::vector<run::Reservation> reservations; ///< Counted from the history's start.
    std::int64_t reserved = 0;
    std::vector<run::MemorySpan> backwardPasses;
    std::vector<std::int64_t> stepStarts;
    std::int64_t firstTime = 0;
    std::int64_t lastTime = 0;
    bool isInBackward = false;
    bool hasStacks = false;
};

class SnapshotReader {
public:
    SnapshotReader(const std::filesystem::path& file, const ImportProgress& progress)
        : progress_(progress), fileBytes_(static_cast<double>(std::filesystem::file_size(file))),
          stream_(file) {
        run_ = {.name = file.filename().string(),
                .origin = run::Origin::Snapshot,
                .device = run::Device::Imported,
                .outcome = run::Outcome::Completed};
        run_.environment = {{"fusescope", version()}, {"source", "Memory snapshot"}};
    }

    run::Run read() {
        const Value root =
            pickle_.read([&](char* buffer, std::size_t size) { return readBytes(buffer, size); },
                         [&](Pickle::Container& container) { return fold(container); });
        const Pickle::Container& top = pickle_.containerOf(root);
        readSegments(pickle_.containerOf(top.isDictionary ? at(top, "segments") : root));
        std::map<int, History*> histories;
        for (int device = 0; const Value list : pickle_.containerOf(at(top, "device_traces")).items) {
            if (const int tag = pickle_.containerOf(list).tag; tag != 0 && histories_[tag].lastTime != 0)
                histories[device] = &histories_[tag];
            ++device;
        }
        for (const auto& entry : histories)
            heldAtEnd_[entry.first];
        if (heldAtEnd_.empty())
            throw UserError("it has no memory in it. Dump it after the program has used its GPU");
        for (const auto& [device, blocks] : heldAtEnd_)
            finishDevice(device, histories.contains(device) ? *histories[device] : addHistory(), blocks);
        if (histories.empty())
            run_.warnings.add("The snapshot has no history, so it shows only the moment when it was taken. "
                              "Call torch.cuda.memory._record_memory_history() as the program starts.");
        const std::int64_t origin = heard_.log.blocks.empty() ? 0 : heard_.log.blocks.front().start;
        addSteps(histories.empty() ? History(nullptr) : std::move(*histories.begin()->second), origin);
        run_.clockStartNs = origin;
        profiler::addAllocations(run_, std::move(heard_), origin);
        return std::move(run_);
    }

private:
    static constexpr std::size_t mostRowsOfAKind = 100'000;
    static constexpr int mostDevices = 128;

    std::size_t readBytes(char* buffer, std::size_t size) {
        progress_(std::min(1.0, static_cast<double>(stream_.position()) / fileBytes_));
        if ((bytesRead_ += static_cast<std::int64_t>(size)) > maxTraceBytes)
            refuseTraceSize("unpacks to over", static_cast<double>(maxTraceBytes));
        return stream_.read(buffer, size);
    }

    /// The key is a literal, whose address finds its row at once.
    Value at(const Pickle::Container& dictionary, const char* key) {
        const auto known = std::ranges::find(keys_, key, &std::pair<const char*, Value>::first);
        return Pickle::lookUp(dictionary, known != keys_.end()
                                              ? known->second
                                              : keys_.emplace_back(key, pickle_.intern(key)).second);
    }

    std::optional<std::int64_t> fold(Pickle::Container& container) {
        if (container.isDictionary)
            return foldDictionary(container);
        const Value first = container.items.empty() ? Value() : container.items.front();
        if (rowOf(first, Stands::Event) != 0)
            takeEvents(container);
        if (rowOf(first, Stands::Frame) == 0)
            return std::nullopt;
        stack_.clear();
        for (const Value item : container.items)
            if (const Id frame = rowOf(item, Stands::Frame))
                stack_.push_back(frame);
        return folded(Stands::Stack, stacks_.label(stack_));
    }

    std::optional<std::int64_t> foldDictionary(const Pickle::Container& entry) {
        if (const Value action = at(entry, "action"); action.type == Value::Text) {
            if (pending_.size() == mostRowsOfAKind)
                throw UserError("its events are in no list. Dump it again");
            MemoryEvent event{
                {.time = std::clamp<std::int64_t>(numberOf(at(entry, "time_us")), 0, maxTraceTimeNs / 1000) *
                         1000,
                 .address = static_cast<std::uint64_t>(numberOf(at(entry, "addr"))),
                 .bytes = toBytes(numberOf(at(entry, "size"))),
                 .label = rowOf(at(entry, "frames"), Stands::Stack)}};
            if (pickle_.textOf(action) == "oom")
                event.freeBytes = toBytes(numberOf(at(entry, "device_free")));
            pending_.push_back({pickle_.textOf(action), event});
            return folded(Stands::Event, pending_.size());
        }
        if (const Value file = at(entry, "filename"); file.type == Value::Text)
            return folded(Stands::Frame, stacks_.frame(pickle_.textOf(file), numberOf(at(entry, "line")),
                                                       pickle_.textOf(at(entry, "name"))));
        // An annotation, of which there can be one for each range that the program marked.
        return at(entry, "stage").type == Value::Text ? std::optional(folded(Stands::Event, 0))
                                                      : std::nullopt;
    }

    History& addHistory() {
        if (histories_.size() == 2 * mostDevices)
            throw UserError(concat("it has more than the limit of ", mostDevices, " devices"));
        return histories_[histories_.add(History(scratch_))];
    }

    void takeEvents(Pickle::Container& list) {
        if (list.tag == 0) {
            addHistory();
            list.tag = histories_.size();
        }
        for (const Value item : list.items)
            if (const Id row = rowOf(item, Stands::Event); row != 0 && row <= std::ssize(pending_))
                take(pending_[row - 1], histories_[list.tag]);
        list.items.clear();
        pending_.clear();
    }

    void take(const Action& action, History& history) {
        MemoryEvent event = action.event;
        // Older snapshots have no times, and many events share a microsecond.
        constexpr std::int64_t gapNs = 4;
        constexpr std::int64_t longestNs = std::int64_t{1} << 54;
        if (history.firstTime == 0)
            history.firstTime = std::max(event.time, std::int64_t{1'000'000'000});
        event.time = history.lastTime = std::max({history.lastTime + gapNs, history.firstTime,
                                                  std::min(event.time, histories_[1].firstTime + longestNs)});
        if (action.name.starts_with("segment_")) {
            const bool grows = action.name == "segment_alloc" || action.name == "segment_map";
            history.reserved = std::clamp(history.reserved + (grows ? event.bytes : -event.bytes),
                                          -maxTraceBytesInUse, maxTraceBytesInUse);
            if (history.reservations.size() < mostRowsOfAKind)
                history.reservations.push_back({event.time, 0, history.reserved});
        }
        event.isRefusal = action.name == "oom";
        const bool isFree = action.name == "free_requested" || action.name == "free";
        if (!isFree && !event.isRefusal && (action.name != "alloc" || event.bytes == 0))
            return;
        followPasses(event, isFree, history);
        event.bytes = isFree ? -event.bytes : event.bytes;
        history.replay.add(event);
    }

    /// Each backward pass ends a step, with the optimizer's work after it.
    void followPasses(MemoryEvent& event, bool isFree, History& history) const {
        const bool hasStack = heard_.labels.has(event.label);
        // With only Python's stacks, autograd's thread is the one that has none.
        const Doing doing = hasStack                       ? heard_.labels[event.label].doing
                            : history.hasStacks && !isFree ? Doing::Backward
                                                           : Doing::Weights;
        history.hasStacks = history.hasStacks || hasStack;
        std::vector<run::MemorySpan>& passes = history.backwardPasses;
        if (doing == Doing::Backward && !history.isInBackward && passes.size() < mostRowsOfAKind)
            passes.push_back({event.time, event.time});
        if (doing == Doing::Backward || (history.isInBackward && !hasStack))
            passes.back().end = event.time;
        if (doing == Doing::Backward || (!isFree && doing < Doing::Weights))
            history.isInBackward = doing == Doing::Backward;
        event.beginsStep = !isFree && doing == Doing::Forward && history.stepStarts.size() <= passes.size();
        if (event.beginsStep)
            history.stepStarts.resize(passes.size() + 1, event.time - 1);
    }

    void readSegments(const Pickle::Container& segments) {
        for (const Value each : segments.items) {
            const Pickle::Container& segment = pickle_.containerOf(each);
            const int device = std::min(toCount(numberOf(at(segment, "device"))), mostDevices - 1);
            auto address = static_cast<std::uint64_t>(numberOf(at(segment, "address")));
            reservedAtEnd_[device] =
                toBytes(reservedAtEnd_[device] + toBytes(numberOf(at(segment, "total_size"))));
            for (const Value part : pickle_.containerOf(at(segment, "blocks")).items) {
                const Pickle::Container& block = pickle_.containerOf(part);
                const std::int64_t size = toBytes(numberOf(at(block, "size")));
                const std::int64_t asked = toBytes(numberOf(at(block, "requested_size")));
                if (++blocksRead_ > 20 * mostRowsOfAKind)
                    throw UserError("it has more blocks than any GPU could. Dump it again");
                std::vector<MemoryEvent>& held = heldAtEnd_[device];
                if (pickle_.textOf(at(block, "state")) == "active_allocated")
                    held.push_back({{.address = address,
                                     .bytes = asked != 0 ? asked : size,
                                     .label = rowOf(at(block, "frames"), Stands::Stack)}});
                address += static_cast<std::uint64_t>(size);
            }
        }
    }

    void finishDevice(int device, History& history, const std::vector<MemoryEvent>& blocks) {
        std::move(history.replay).finish(device, blocks, heard_.log);
        history.replay = MemoryReplay(nullptr);
        const std::int64_t atStart = reservedAtEnd_[device] - history.reserved;
        const std::int64_t start = heard_.log.blocks.empty() ? 0 : heard_.log.blocks.front().start;
        heard_.log.reservations.push_back({start, device, toBytes(atStart)});
        for (const run::Reservation& change : history.reservations)
            heard_.log.reservations.push_back({change.time, device, toBytes(atStart + change.bytes)});
    }

    void addSteps(History history, std::int64_t origin) {
        heard_.backwardPasses = std::move(history.backwardPasses);
        std::vector<std::int64_t>& starts = history.stepStarts;
        starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
        starts.push_back(history.lastTime);
        for (std::size_t at = 0; at + 1 < starts.size() && !heard_.backwardPasses.empty(); ++at)
            run_.trace.calls.add(
                {.start = starts[at] - origin, .end = starts[at + 1] - origin, .timelineLeftOut = true});
    }

    const ImportProgress& progress_;
    double fileBytes_;
    std::int64_t bytesRead_ = 0;
    std::size_t blocksRead_ = 0;
    ByteStream stream_;
    Pickle pickle_;
    std::vector<std::pair<const char*, Value>> keys_;
    run::Run run_;
    profiler::LabelledLog heard_;
    SnapshotStacks stacks_{run_.program, heard_.labels};
    std::vector<Id> stack_;
    std::vector<Action> pending_; ///< Those that no list has taken yet.
    std::shared_ptr<ScratchFile> scratch_ = std::make_shared<ScratchFile>();
    Table<History> histories_; ///< By their lists' tags.
    std::map<int, std::vector<MemoryEvent>> heldAtEnd_;
    std::map<int, std::int64_t> reservedAtEnd_;
};

} // namespace

run::Run importMemorySnapshot(const std::filesystem::path& file, const ImportProgress& progress) {
    return SnapshotReader(file, progress).read();
}

} // namespace fusescope::importers
