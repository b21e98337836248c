#pragma once

#include "core/profiler/cupti/api.h"
#include "core/run/trace.h"

#include <unordered_map>

namespace fusescope::profiler {

/// Kineto takes CUSTOM0 and CUSTOM1.
inline constexpr auto tokenKind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2;

struct ApiRecord {
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::uint32_t correlation = 0;
    std::uint32_t process = 0;
    std::uint32_t thread = 0;
    CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_RUNTIME_API;
    CUpti_CallbackId function = 0;
};

/// A kernel, copy or memset.
struct WorkRecord {
    run::EventKind kind = run::EventKind::Kernel;
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::uint32_t correlation = 0;
    std::uint32_t runtimeCorrelation = 0; ///< A copy may name its driver call and its runtime call apart.
    std::uint32_t device = 0;
    std::uint32_t stream = 0;
    std::string name; ///< A kernel's is still mangled.
    run::Launch launch;
};

/// The contents of activity buffers, in no order. Times are nowNs()'s.
struct Records {
    std::vector<ApiRecord> apiCalls;
    std::vector<WorkRecord> work;
    std::unordered_map<std::uint32_t, std::uint64_t> tokens; ///< By correlation.
    std::size_t dropped = 0;
    std::size_t untimed = 0;    ///< Left out, since they have no timestamps.
    std::size_t cutBuffers = 0; ///< Ended at an unfinished record, with an unknown number after it.

    void absorb(Records other);
};

Records readRecords(const CuptiApi& api, std::uint8_t* buffer, std::size_t validBytes);

} // namespace fusescope::profiler
