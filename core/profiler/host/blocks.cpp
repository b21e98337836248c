#include "core/profiler/host/blocks.h"

#include "core/profiler/allocations.h"
#include "core/profiler/clock.h"
#include "core/support/thread_id.h"

#include <ATen/core/Tensor.h>

#include <utility>

namespace fusescope::profiler {

void CapturedBlocks::add(BlockTable::Change change) {
    constexpr std::size_t mostQueued = 65'536;
    thread_local const std::int32_t thread = systemThreadId();
    change.thread = thread;
    const std::lock_guard lock(mutex_);
    queue_.push_back(change);
    if (queue_.size() == mostQueued)
        emptyQueue();
}

void CapturedBlocks::emptyQueue() {
    const Moment from = std::exchange(emptied_, Moment::now());
    for (BlockTable::Change& change : queue_) {
        if (change.device != run::hostDevice && !std::exchange(hasGpu_, true))
            table_.forget(run::hostDevice);
        // Outside a span only the order matters.
        change.time = table_.isInSpan() ? nsAt(change.time, from, emptied_) : 0;
        if (change.device != run::hostDevice || !hasGpu_)
            table_.add(change);
    }
    queue_.clear();
}

std::unique_lock<std::mutex> CapturedBlocks::lockTable() {
    std::unique_lock lock(mutex_);
    emptyQueue();
    return lock;
}

void CapturedBlocks::refuse(BlockTable::Change asked) {
    const std::unique_lock lock = lockTable();
    asked.time = nowNs();
    asked.thread = systemThreadId();
    table_.refuse(asked, BlockTable::untold, 0);
}

void CapturedBlocks::keepAll(bool isOn) {
    const std::unique_lock lock = lockTable();
    table_.beginStep(nowNs(), isOn ? 1 : 0);
    isOn ? table_.openSpan(nowNs()) : table_.closeSpan(nowNs());
}

void CapturedBlocks::claim(std::span<const Owned> tensors) {
    const std::unique_lock lock = lockTable();
    table_.beginCount();
    for (const auto& [tensor, kind, module] : tensors) {
        if (!tensor.defined() || !tensor.has_storage())
            continue;
        const auto address = reinterpret_cast<std::uintptr_t>(tensor.storage().data());
        if (table_.find(tensor.device().index(), address) != nullptr)
            table_.claim({.address = address, .device = tensor.device().index()}, kind, module);
    }
}

void CapturedBlocks::addTo(run::Run& run, std::int64_t origin) {
    std::unique_lock lock = lockTable();
    MemoryLog log = table_.log();
    lock.unlock();
    addAllocations(run, {std::move(log)}, origin);
}

} // namespace fusescope::profiler
