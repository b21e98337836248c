#pragma once

#include "core/profiler/memory_log.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace fusescope::profiler {

/// Follows every allocation of a run of any length, and keeps those that a question could be about.
///
/// Those are the blocks alive during a span, at a device's peak, at the fullest edge between two steps (which
/// shows what piles up), at a refused request, and at the end. Which moment will stay the fullest is not
/// known, so a Watermark holds on to the blocks that were alive at its moment as they are freed, and drops
/// them when a fuller one comes.
///
/// Where the allocator's own total is told, whatever the known blocks do not explain is one more block, the
/// rest. So the blocks always add up to PyTorch's counter.
///
/// It is not thread-safe. It is all in this header, since the hooks in a user's Python link nothing of ours.
class BlockTable {
public:
    /// Past this many, spans are no longer kept.
    static constexpr std::size_t mostKept = 300'000;
    static constexpr std::int64_t untold = -1;

    struct Change {
        std::int64_t time = 0;
        std::uint64_t address = 0; ///< 0 where only the total is known.
        std::int64_t bytes = 0;    ///< 0 or less for a free.
        std::int64_t total = untold;
        std::int64_t reserved = untold;
        std::int32_t device = run::hostDevice;
        std::int32_t thread = 0;
        std::int32_t label = 0;
    };

    void add(const Change& change) {
        const std::int64_t time = tick(change.time);
        Device& device = devices_[change.device];
        device.path = device.path * 0x9E3779B97F4A7C15 + (change.bytes > 0 ? 1 : 2);
        if (change.address != 0) {
            // Allocators give out the same addresses again and again, so their entries stay.
            Block& block = device.byAddress[change.address];
            if (block.bytes != 0) {
                block.freeingThread = change.thread;
                block.freeingLabel = change.label;
                device.known -= block.bytes;
                --device.blocks;
                retire(device, block, time);
            }
            if (change.bytes > 0)
                begin(
                    device, block,
                    {time, stillHeld, change.bytes, device.path, change.device, change.thread, change.label});
            else if (device.byAddress.size() > 4 * device.blocks + mostIdleEntries)
                std::erase_if(device.byAddress, [](const auto& entry) { return entry.second.bytes == 0; });
        }
        if (change.total != untold)
            setRest(device, change.device, change.total - device.known, time);
        if (change.reserved != untold && change.reserved != device.reserved)
            reserve(device, {time, change.device, change.reserved});
        device.peak.raise(device.inUse(), time);
    }

    /// Null unless a block that is alive begins there.
    Block* find(int index, std::uint64_t address) {
        const auto device = devices_.find(index);
        if (device == devices_.end())
            return nullptr;
        const auto found = device->second.byAddress.find(address);
        return found != device->second.byAddress.end() && found->second.bytes != 0 ? &found->second : nullptr;
    }

    /// The same, but one that is older than the table is taken out of the rest. Null if the rest is too small
    /// to have held it.
    Block* adopt(const Change& held) {
        if (Block* known = find(held.device, held.address))
            return known;
        Device& device = devices_[held.device];
        if (held.bytes <= 0 || (device.hasTotals && held.bytes > device.rest.bytes))
            return nullptr;
        const std::int64_t time = tick(held.time);
        Block& block = device.byAddress[held.address];
        begin(device, block, {time, stillHeld, held.bytes, 0, held.device, 0, held.label});
        if (device.hasTotals)
            setRest(device, held.device, device.rest.bytes - held.bytes, time);
        device.peak.raise(device.inUse(), time);
        return &block;
    }

    /// Before a list of the models' own tensors, each of which is then given to claim().
    void beginCount() {
        for (auto& [index, device] : devices_)
            for (auto& entry : device.byAddress)
                entry.second.flags |= Block::Counted;
    }
    void claim(const Change& held, run::MemoryKind kind, ir::ModuleId module) {
        if (Block* block = adopt(held)) {
            block->flags |= Block::Claimed;
            block->kind = kind;
            block->module = module != 0 ? module : block->module;
        }
    }

    bool isInSpan() const { return keptUntil_ == stillHeld; }
    void openSpan(std::int64_t time) {
        if (isInSpan() || log_.blocks.size() >= mostKept)
            return;
        log_.spans.push_back({tick(time), stillHeld});
        keptUntil_ = stillHeld;
    }
    void closeSpan(std::int64_t time) {
        if (isInSpan())
            keptUntil_ = log_.spans.back().end = tick(time);
    }

    /// Steps of one kind must give the same number.
    void beginStep(std::int64_t time, std::uint64_t kind) {
        time = tick(time);
        for (auto& [index, device] : devices_) {
            device.path = kind;
            device.edge.raise(device.inUse(), time);
        }
    }

    /// The latest is always kept, since it may be the one that ends the program.
    void refuse(const Change& asked, std::int64_t freeBytes, std::int64_t limitBytes) {
        const std::int64_t time = tick(asked.time);
        Device& device = devices_[asked.device];
        if (asked.total != untold)
            setRest(device, asked.device, asked.total - device.known, time);
        if (asked.reserved != untold)
            log_.reservations.push_back({time, asked.device, device.reserved = asked.reserved});
        const std::uint64_t path = device.path * 0x9E3779B97F4A7C15 + 1;
        if (log_.refusals.size() == mostRefusals)
            log_.refusals.pop_back();
        log_.refusals.push_back({{time, time, asked.bytes, path, asked.device, asked.thread, asked.label},
                                 freeBytes,
                                 limitBytes});
        if (log_.refusals.size() < mostRefusals)
            keptUntil_ = std::max(keptUntil_, time);
        device.refusal = {.bytes = device.inUse(), .time = time};
    }

    void forget(int device) {
        devices_.erase(device);
        std::erase_if(log_.blocks, [&](const Block& block) { return block.device == device; });
    }

    /// Everything so far.
    MemoryLog log() const {
        MemoryLog all = log_;
        if (isInSpan())
            all.spans.back().end = latest_;
        for (const RefusedBlock& refused : all.refusals)
            all.spans.push_back({refused.asked.start, refused.asked.start});
        if (!devices_.empty())
            all.spans.push_back({latest_, latest_});
        for (const auto& [index, device] : devices_) {
            for (const Watermark* mark : {&device.peak, &device.edge, &device.refusal}) {
                all.blocks.insert(all.blocks.end(), mark->freedSince.begin(), mark->freedSince.end());
                if (mark->bytes > 0)
                    all.spans.push_back({mark->time, mark->time});
            }
            for (const auto& entry : device.byAddress)
                if (entry.second.bytes != 0)
                    all.blocks.push_back(entry.second);
            if (device.rest.bytes != 0)
                all.blocks.push_back(device.rest);
        }
        const auto identity = [](const Block& block) {
            return std::pair(block.start, block.is(Block::Rest));
        };
        std::ranges::sort(all.blocks, {}, identity);
        all.blocks.erase(std::ranges::unique(all.blocks, {}, identity).begin(), all.blocks.end());
        std::ranges::sort(all.spans, {}, [](const auto& span) { return std::pair(span.start, span.end); });
        all.spans.erase(std::unique(all.spans.begin(), all.spans.end()), all.spans.end());
        return all;
    }

private:
    static constexpr std::size_t mostIdleEntries = 16'384;
    static constexpr std::size_t mostReservations = 20'000;
    static constexpr std::size_t mostRefusals = 16;

    struct Watermark {
        std::int64_t bytes = 0;
        std::int64_t time = INT64_MIN;
        std::vector<Block> freedSince;

        void raise(std::int64_t inUse, std::int64_t now) {
            if (inUse <= bytes)
                return;
            bytes = inUse;
            time = now;
            freedSince.clear();
        }
    };

    struct Device {
        std::unordered_map<std::uint64_t, Block> byAddress; ///< One that was freed has no bytes.
        std::size_t blocks = 0;
        std::int64_t known = 0;
        Block rest;
        bool hasTotals = false;
        std::int64_t reserved = 0;
        std::int64_t mostReserved = 0;
        std::uint64_t path = 0;
        Watermark peak;
        Watermark edge;
        Watermark refusal;

        std::int64_t inUse() const { return known + rest.bytes; }
    };

    /// No two things happen at one time, so the order survives any clock.
    std::int64_t tick(std::int64_t time) { return latest_ = std::max(latest_ + 1, time); }

    static void begin(Device& device, Block& entry, const Block& block) {
        entry = block;
        device.known += block.bytes;
        ++device.blocks;
    }

    void retire(Device& device, Block& block, std::int64_t time) {
        block.end = time;
        if (block.start <= keptUntil_) {
            log_.blocks.push_back(block);
            if (log_.blocks.size() >= mostKept && isInSpan())
                keptUntil_ = log_.spans.back().end = time;
        } else {
            for (Watermark* mark : {&device.peak, &device.edge, &device.refusal})
                if (block.start <= mark->time)
                    mark->freedSince.push_back(block);
        }
        block.bytes = 0;
    }

    void setRest(Device& device, int index, std::int64_t bytes, std::int64_t time) {
        device.hasTotals = true;
        if (bytes == device.rest.bytes)
            return;
        if (device.rest.bytes != 0)
            retire(device, device.rest, time);
        device.rest = {.start = time, .bytes = bytes, .device = index, .flags = Block::Rest};
    }

    void reserve(Device& device, const run::Reservation& now) {
        if (log_.reservations.size() < mostReservations || now.bytes > device.mostReserved)
            log_.reservations.push_back(now);
        device.reserved = now.bytes;
        device.mostReserved = std::max(device.mostReserved, now.bytes);
    }

    std::map<int, Device> devices_;
    MemoryLog log_;
    std::int64_t latest_ = INT64_MIN;
    std::int64_t keptUntil_ = INT64_MIN; ///< A block that began by then is kept.
};

} // namespace fusescope::profiler
