#pragma once

#include "virtual_gpu/driver/streams.h"

namespace fusescope::virtual_gpu {

/// By the clock of CUPTI's client.
std::uint64_t now();

/// One traced call of the runtime or the driver. Work submitted during it takes its correlation id.
class ApiCall {
public:
    explicit ApiCall(const char* function);
    ApiCall(const ApiCall&) = delete;
    ~ApiCall();

private:
    const char* function_;
    std::uint64_t start_;
};

/// Tells CUPTI's client of work that ends when its stream is next free.
void report(const Work& work, const Stream& stream, std::uint64_t start, unsigned graph);

} // namespace fusescope::virtual_gpu

#define TRACED const fusescope::virtual_gpu::ApiCall call(__func__)
