#include "core/run/long_table.h"

#include <array>

namespace fusescope::run {

void keepRecentPage(std::shared_ptr<const void> page) {
    // About 30 MB of events: enough for a kernel's launch to be at hand still when the kernel is read.
    static std::array<std::shared_ptr<const void>, 160> recent;
    static std::size_t next = 0;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    recent.at(next++ % recent.size()).swap(page);
}

} // namespace fusescope::run
