// Every field is an integer, written seven bits to a byte with its sign in the lowest bit. One describe() for
// each type lists its fields for both directions. The version changes with this file, so the layout is free.

#include "core/analysis/sums/stored.h"

#include "core/analysis/sums/cache.h"

#include <bit>
#include <cmath>

namespace fusescope::analysis {
namespace {

struct DoesNotFit : std::exception {};

/// Reads fields if it has a run to check them against, and else writes them.
class Archive {
public:
    Archive() = default;
    Archive(std::string_view bytes, const run::Run& run) : run_(&run), unread_(bytes) {}

    template <class... Fields>
    void operator()(Fields&... fields) {
        (field(fields), ...);
    }
    /// `isSound(run)` is asked once the fields before it have been read.
    template <class Check>
    void require(Check isSound) const {
        if (run_ != nullptr && !isSound(*run_))
            throw DoesNotFit();
    }
    bool isSpent() const { return unread_.empty(); }

    std::string written;

private:
    void number(std::int64_t& value) {
        if (run_ == nullptr) {
            auto bits = static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
            for (; bits >= 0x80; bits >>= 7)
                written += static_cast<char>(bits | 0x80U);
            written += static_cast<char>(bits);
            return;
        }
        std::uint64_t bits = 0;
        for (unsigned shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
            if (unread_.empty() || shift > 63)
                throw DoesNotFit();
            byte = static_cast<unsigned char>(unread_.front());
            unread_.remove_prefix(1);
            bits |= std::uint64_t{byte & 0x7fU} << shift;
        }
        value = static_cast<std::int64_t>(bits >> 1 ^ (0 - (bits & 1U)));
    }

    /// Writing leaves a field untouched, since other threads may be reading it.
    template <class Field>
    void field(Field& value) {
        if constexpr (std::is_same_v<Field, double>) {
            auto bits = std::bit_cast<std::int64_t>(value);
            number(bits);
            if (run_ != nullptr)
                value = std::bit_cast<double>(bits);
            require([&](const run::Run&) { return std::abs(value) < 1e18; });
        } else if constexpr (std::is_integral_v<Field> || std::is_enum_v<Field>) {
            auto wide = static_cast<std::int64_t>(value);
            number(wide);
            if (run_ != nullptr)
                value = static_cast<Field>(wide);
        } else if constexpr (requires { value.begin(); }) {
            list(value);
        } else {
            describe(*this, value);
        }
    }

    template <class Item, std::size_t Size>
    void list(std::array<Item, Size>& items) {
        for (Item& item : items)
            field(item);
    }
    template <class Item>
    void list(std::vector<Item>& items) {
        std::int64_t size = std::ssize(items);
        number(size);
        for (std::int64_t at = 0; at < size; ++at)
            field(run_ != nullptr ? items.emplace_back() : items[at]);
    }
    template <class Item>
    void list(std::map<std::int64_t, Item>& items) {
        std::int64_t size = std::ssize(items);
        number(size);
        for (auto each = items.begin(); size > 0; --size) {
            std::int64_t key = run_ != nullptr ? 0 : each->first;
            number(key);
            field(run_ != nullptr ? items[key] : each++->second);
        }
    }

    const run::Run* run_ = nullptr;
    std::string_view unread_;
};

template <class Rows>
bool isRowOrNone(const Rows& table, Id id) {
    return id == 0 || table.has(id);
}

bool isKnownKind(run::EventKind kind) {
    return kind >= run::EventKind::Phase && kind <= run::EventKind::Range;
}

void describe(Archive& archive, Census::Count& count) {
    archive(count.events, count.ops, count.kernels, count.compiledKernels, count.libraryCalls, count.waits,
            count.start, count.end, count.gpuEnd);
}

void describe(Archive& archive, Census::Collective& row) {
    archive(row.event, row.call, row.step, row.name, row.track, row.start, row.durationNs, row.hiddenNs);
    archive.require([&](const run::Run& run) {
        constexpr std::int64_t farthestNs = std::int64_t{1} << 57;
        const run::Trace& trace = run.trace;
        return trace.events.has(row.event) && isRowOrNone(trace.calls, row.call) &&
               isRowOrNone(trace.steps, row.step) && trace.names.has(row.name) &&
               trace.tracks.has(row.track) && row.start > -farthestNs && row.start < farthestNs &&
               row.durationNs >= 0 && row.durationNs < farthestNs;
    });
}

void describe(Archive& archive, Census& census) {
    archive(census.whole, census.calls, census.steps, census.hasHostEvents, census.launchers,
            census.collectives, census.earliestLaunch);
    archive.require([&](const run::Run& run) {
        const run::Trace& trace = run.trace;
        return census.whole.events == trace.events.size() &&
               std::ssize(census.calls) == trace.calls.size() + 1 &&
               std::ssize(census.steps) == trace.steps.size() + 1 &&
               std::ssize(census.earliestLaunch) * Census::blockEvents >= trace.events.size();
    });
}

void describe(Archive& archive, Activity::Lane& lane) {
    archive(lane.track, lane.kind, lane.busy, lane.starts);
    archive.require([&](const run::Run& run) {
        return run.trace.tracks.has(lane.track) && isKnownKind(lane.kind) &&
               lane.busy.size() == Activity::bins && lane.starts.size() == Activity::bins;
    });
}

void describe(Archive& archive, Activity& activity) {
    archive(activity.start, activity.binNs, activity.lanes, activity.memory);
    archive.require(
        [&](const run::Run&) { return activity.binNs > 0 && activity.binNs < std::int64_t{1} << 48; });
}

void describe(Archive& archive, Shares& shares) {
    archive(shares.ns);
    archive.require([&](const run::Run&) { return std::ranges::min(shares.ns) >= 0; });
}

void describe(Archive& archive, Division::Device& device) {
    archive(device.index, device.works, device.whole, device.afterWarmUp, device.steps, device.longest);
    archive.require([&](const run::Run& run) {
        return device.steps.size() == stepsToDivide(run).size() &&
               std::ranges::all_of(device.longest, [&](Id id) { return isRowOrNone(run.trace.events, id); });
    });
}

void describe(Archive& archive, Division& division) {
    archive(division.devices, division.warmUpSteps);
}

void describe(Archive& archive, UsualStep::Time& time) {
    archive(time.name, time.node, time.ns, time.example);
    archive.require([&](const run::Run& run) {
        return run.trace.names.has(time.name) && isRowOrNone(run.program.nodes, time.node) &&
               run.trace.events.has(time.example);
    });
}

void describe(Archive& archive, UsualStep::Busy& busy) {
    archive(busy.turn, busy.ns);
    archive.require([&](const run::Run& run) {
        return run.trace.steps.empty() ? isRowOrNone(run.trace.calls, busy.turn)
                                       : run.trace.steps.has(busy.turn);
    });
}

void describe(Archive& archive, UsualStep& usual) {
    archive(usual.ops, usual.opsOnGpu, usual.kernels, usual.nodes, usual.nodesOnGpu, usual.busy);
}

void describe(Archive& archive, Statistics& row) {
    archive(row.kind, row.name, row.node, row.longest, row.count, row.totalNs, row.selfNs, row.gpuNs,
            row.medianNs, row.p95Ns, row.p99Ns, row.maxNs, row.share);
    archive.require([&](const run::Run& run) {
        return isKnownKind(row.kind) && run.trace.names.has(row.name) &&
               isRowOrNone(run.program.nodes, row.node) && run.trace.events.has(row.longest) && row.count > 0;
    });
}

void describe(Archive& archive, GpuTime& time) {
    archive(time.kernels, time.kernelTimeNs, time.medianKernelNs, time.attributed, time.memcpys, time.memsets,
            time.busyNs, time.idleNs, time.waitingForHostNs);
}

void describe(Archive& archive, Sums::Row& row) {
    archive(row.name, row.node, row.graph, row.stream, row.op, row.outerOp, row.kind, row.inOp,
            row.inExecutor, row.inNode, row.inMatrixOp, row.isOuterMatrixOp, row.isNested, row.isBlocking,
            row.isWaitOfProgram, row.count, row.ns, row.first, row.longest, row.longestNs, row.lastCall,
            row.ownNs, row.bytes, row.inGraphs, row.tinyKernels, row.idleBeforeNs, row.waits.copyingNs,
            row.waits.idleAfterNs);
    archive.require([&](const run::Run& run) {
        const run::Trace& trace = run.trace;
        return isKnownKind(row.kind) && trace.names.has(row.name) &&
               isRowOrNone(run.program.nodes, row.node) && isRowOrNone(run.program.nodes, row.graph) &&
               isRowOrNone(trace.tracks, row.stream) && isRowOrNone(trace.names, row.op) &&
               isRowOrNone(trace.names, row.outerOp) &&
               (row.outerOp != 0 || (!row.inOp && !row.isWaitOfProgram)) &&
               (row.stream != 0) == row.onGpu() && isRowOrNone(trace.calls, row.lastCall) &&
               trace.events.has(row.first) && trace.events.has(row.longest) && row.count > 0 &&
               row.count <= trace.events.size();
    });
}

void describe(Archive& archive, Sums& sums) {
    archive(sums.rows, sums.statistics, static_cast<GpuTime&>(sums.gpu), sums.gpu.devices);
}

} // namespace

template <class Value>
std::string encodeSums(const Value& value) {
    Archive archive;
    archive(const_cast<Value&>(value)); // NOLINT(cppcoreguidelines-pro-type-const-cast): it only reads.
    return std::move(archive.written);
}

template <class Value>
std::optional<Value> decodeSums(std::string_view bytes, const run::Run& run) try {
    if (bytes.empty())
        return std::nullopt;
    Archive archive(bytes, run);
    Value value;
    archive(value);
    return archive.isSpent() ? std::optional(std::move(value)) : std::nullopt;
} catch (const DoesNotFit&) {
    return std::nullopt;
}

template std::string encodeSums(const Census&);
template std::string encodeSums(const Activity&);
template std::string encodeSums(const Division&);
template std::string encodeSums(const UsualStep&);
template std::string encodeSums(const Sums&);
template std::optional<Census> decodeSums(std::string_view, const run::Run&);
template std::optional<Activity> decodeSums(std::string_view, const run::Run&);
template std::optional<Division> decodeSums(std::string_view, const run::Run&);
template std::optional<UsualStep> decodeSums(std::string_view, const run::Run&);
template std::optional<Sums> decodeSums(std::string_view, const run::Run&);

} // namespace fusescope::analysis
