#include "core/profiler/cupti/functions.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#include <algorithm>
#include <array>

namespace fusescope::profiler {
namespace {

/// "cudaLaunchKernel_v7000" without the toolkit's version; the driver's "cuMemcpyHtoD_v2" stays.
std::string_view withoutVersion(std::string_view name) {
    const std::size_t last = name.find_last_not_of("0123456789");
    const bool versioned =
        last != std::string_view::npos && name.size() - last > 4 && name.substr(0, last + 1).ends_with("_v");
    return versioned ? name.substr(0, last - 1) : name;
}

} // namespace

std::string nameOfFunction(const CuptiApi& api, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const char* name = nullptr;
    const bool isKnown = api.callbackName(domain, id, &name) == CUPTI_SUCCESS && name != nullptr;
    return isKnown ? std::string(withoutVersion(name)) : "";
}

bool isBookkeeping(std::string_view function) {
    constexpr std::array names{
        "cudaGetDevice",       "cudaSetDevice",       "cudaGetDeviceCount",  "cudaGetLastError",
        "cudaPeekAtLastError", "cuCtxGetCurrent",     "cuCtxGetDevice",      "cuDevicePrimaryCtxGetState",
        "cuGetProcAddress",    "cuGetProcAddress_v2", "cuKernelGetAttribute"};
    return std::find(names.begin(), names.end(), function) != names.end();
}

void silenceBookkeeping(const CuptiApi& api) {
    const auto silence = [&](CuptiApi::EnableFunction enable, CUpti_CallbackDomain domain,
                             CUpti_CallbackId count) {
        for (CUpti_CallbackId id = 1; enable != nullptr && id < count; ++id)
            if (isBookkeeping(nameOfFunction(api, domain, id)))
                enable(id,
                       0); // If it refuses, the collector drops these records as it does before CUDA 12.5.
    };
    silence(api.enableRuntimeFunction, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE);
    silence(api.enableDriverFunction, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE);
}

} // namespace fusescope::profiler
