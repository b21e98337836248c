#pragma once

#include "core/profiler/cupti/records.h"

namespace fusescope::profiler {

/// Holds CUPTI, which serves one client in a process, and receives its buffers.
class Subscription {
public:
    struct Delivery {
        Records records;
        bool whole = false; ///< CUPTI withheld no buffer, so all that has happened has been delivered.
    };

    /// Starts tracing. Throws UserError.
    explicit Subscription(const CuptiApi& api);
    ~Subscription();
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;

    /// What has arrived since the last flush. Does not wait for the GPU.
    Delivery flush();
    /// Ends tracing, and returns the rest.
    Delivery stop();

private:
    void start();

    CuptiApi api_;
    CUpti_SubscriberHandle handle_ = nullptr;
    std::vector<CUpti_ActivityKind> enabled_;
    bool subscribed_ = false;
};

} // namespace fusescope::profiler
