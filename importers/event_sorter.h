#pragma once

#include "core/profiler/join.h"
#include "importers/spool.h"

#include <functional>
#include <memory>
#include <vector>

namespace fusescope::importers {

/// Sorts any number of events in bounded memory: sorted batches wait in a temporary file, and are merged as
/// they are read back. Equal events keep their order. Throws UserError if that file cannot be written.
class EventSorter {
public:
    enum class Order { Nesting, Correlation };

    explicit EventSorter(Order order, std::size_t batchEvents = 500'000)
        : order_(order), batchEvents_(batchEvents) {}

    void add(const profiler::LooseEvent& event);
    /// Call once.
    void drain(const std::function<void(profiler::LooseEvent&)>& visit);

private:
    bool comesBefore(const profiler::LooseEvent& a, const profiler::LooseEvent& b) const;
    void sortHeld();
    void spill();

    Order order_;
    std::size_t batchEvents_;
    std::vector<profiler::LooseEvent> held_;
    std::shared_ptr<ScratchFile> file_;
    std::size_t spilled_ = 0;
};

} // namespace fusescope::importers
