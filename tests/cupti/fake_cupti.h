#pragma once

#include "core/profiler/cupti/api.h"

#include <memory>
#include <string>
#include <vector>

namespace fusescope::testing {

/// Stands in for CUPTI and the GPU behind a CuptiApi; one exists at a time. It notes every call made out of
/// order, and delivers records shuffled, from another thread, and some a flush late. The real library
/// still walks the buffers and names the API calls, which it can do without a driver.
class FakeCupti {
public:
    enum class Route {
        Runtime,             ///< cudaLaunchKernel
        Driver,              ///< cuLaunchKernel
        RuntimeAroundDriver, ///< Both, with one correlation.
        Graph,               ///< cudaGraphLaunch
        Copy,                ///< cudaMemcpyAsync
        Bookkeeping,         ///< cudaGetDevice
        Lost,                ///< Its record was dropped.
    };

    struct Work {
        const char* name = nullptr; ///< A kernel's.
        CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        std::uint32_t device = 0;
        std::uint32_t stream = 7;
        bool timed = true;
    };

    static constexpr std::int64_t workNs = 2000;
    static constexpr std::int64_t copyBytes = 4096;

    explicit FakeCupti(unsigned seed = 1);
    ~FakeCupti();

    profiler::CuptiApi api() const;
    /// An API call on this thread, now, under this thread's innermost token.
    void launch(Route route, const std::vector<Work>& work);
    /// The next buffer ends in a record that was never filled in.
    void leaveRecordUnfinished();
    /// From now on "subscribe", "enable" or "push" gives this result.
    void fail(const std::string& function, CUptiResult result);

    bool subscribed() const;
    std::vector<std::string> violations() const;

    struct State;

private:
    std::unique_ptr<State> state_;
};

} // namespace fusescope::testing
