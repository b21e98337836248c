#include "core/profiler/cupti/api.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <dlfcn.h>
#include <link.h>

namespace fusescope::profiler {
namespace {

/// Searched by prefix, since LibTorch's zips put a hash in the name.
std::string loadedCuptiPath() {
    // The virtual GPU's driver answers in CUPTI's place.
    if (Dl_info driver{}; dladdr(dlsym(RTLD_DEFAULT, "fusescope_gpu_contents"), &driver) != 0)
        return driver.dli_fname;
    std::string found;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* result) {
            const std::string_view path = library->dlpi_name;
            if (!path.substr(path.rfind('/') + 1).starts_with("libcupti"))
                return 0;
            *static_cast<std::string*>(result) = path;
            return 1;
        },
        &found);
    return found;
}

} // namespace

CuptiApi loadCupti() {
    const std::string path = loadedCuptiPath();
    void* cupti = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!cupti)
        throw UserError("This PyTorch was built without CUPTI, which times GPU work. Install a CUDA build of "
                        "torch, or use --device preview.");
    CuptiApi api;
    const auto require = [&]<class Function>(const char* name, Function& function) {
        function = reinterpret_cast<Function>(dlsym(cupti, name));
        if (!function)
            throw UserError(concat(path, " has no ", name, ". Use a PyTorch built for CUDA 12.1 or later."));
    };
    require("cuptiSubscribe", api.subscribe);
    require("cuptiEnableCallback", api.enableCallback);
    require("cuptiUnsubscribe", api.unsubscribe);
    require("cuptiSetThreadIdType", api.setThreadIdType);
    require("cuptiActivityRegisterTimestampCallback", api.registerClock);
    require("cuptiActivityRegisterCallbacks", api.registerBuffers);
    require("cuptiActivityEnable", api.enable);
    require("cuptiActivityDisable", api.disable);
    require("cuptiActivityPushExternalCorrelationId", api.push);
    require("cuptiActivityPopExternalCorrelationId", api.pop);
    require("cuptiActivityFlushAll", api.flushAll);
    require("cuptiActivityGetNextRecord", api.nextRecord);
    require("cuptiActivityGetNumDroppedRecords", api.droppedRecords);
    require("cuptiGetCallbackName", api.callbackName);
    require("cuptiGetResultString", api.resultString);
    api.enableRuntimeFunction =
        reinterpret_cast<CuptiApi::EnableFunction>(dlsym(cupti, "cuptiActivityEnableRuntimeApi"));
    api.enableDriverFunction =
        reinterpret_cast<CuptiApi::EnableFunction>(dlsym(cupti, "cuptiActivityEnableDriverApi"));
    return api;
}

} // namespace fusescope::profiler
