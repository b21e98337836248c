#include "importers/event_sorter.h"

#include <algorithm>
#include <queue>

namespace fusescope::importers {
namespace {

using profiler::LooseEvent;

/// One sorted batch in the file, read a few events at a time.
struct Batch {
    std::size_t next = 0;
    std::size_t end = 0;
    std::vector<LooseEvent> ahead; ///< The next one is last.

    void readOn(const ScratchFile& file) {
        ahead.resize(std::min<std::size_t>(end - next, 2048));
        file.read(static_cast<std::int64_t>(next * sizeof(LooseEvent)), ahead.data(),
                  ahead.size() * sizeof(LooseEvent));
        next += ahead.size();
        std::ranges::reverse(ahead);
    }
};

} // namespace

inline bool EventSorter::comesBefore(const LooseEvent& a, const LooseEvent& b) const {
    return order_ == Order::Nesting
               ? profiler::nestsBefore(a.event, b.event)
               : std::pair(a.correlation, a.event.onGpu()) < std::pair(b.correlation, b.event.onGpu());
}

void EventSorter::add(const LooseEvent& event) {
    held_.push_back(event);
    if (held_.size() == batchEvents_)
        spill();
}

void EventSorter::sortHeld() {
    std::stable_sort(held_.begin(), held_.end(),
                     [this](const auto& a, const auto& b) { return comesBefore(a, b); });
}

void EventSorter::spill() {
    if (!file_)
        file_ = std::make_shared<ScratchFile>();
    sortHeld();
    file_->append(held_.data(), held_.size() * sizeof(LooseEvent));
    spilled_ += held_.size();
    held_.clear();
}

void EventSorter::drain(const std::function<void(LooseEvent&)>& visit) {
    file_ ? spill() : sortHeld();
    std::ranges::for_each(held_, visit);
    held_ = std::vector<LooseEvent>();

    std::vector<Batch> batches;
    for (std::size_t first = 0; first < spilled_; first += batchEvents_)
        batches.emplace_back(Batch{first, std::min(first + batchEvents_, spilled_)}).readOn(*file_);
    const auto isLater = [&](const Batch* a, const Batch* b) {
        return a < b ? comesBefore(b->ahead.back(), a->ahead.back())
                     : !comesBefore(a->ahead.back(), b->ahead.back());
    };
    std::priority_queue<Batch*, std::vector<Batch*>, decltype(isLater)> waiting(isLater);
    for (Batch& batch : batches)
        waiting.push(&batch);
    while (!waiting.empty()) {
        Batch* batch = waiting.top();
        waiting.pop();
        // A trace is mostly in order already, so one batch often leads for long.
        do {
            visit(batch->ahead.back());
            batch->ahead.pop_back();
            if (batch->ahead.empty())
                batch->readOn(*file_);
        } while (!batch->ahead.empty() && (waiting.empty() || !isLater(batch, waiting.top())));
        if (!batch->ahead.empty())
            waiting.push(batch);
    }
    file_.reset();
}

} // namespace fusescope::importers
