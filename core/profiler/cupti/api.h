#pragma once

#include <cupti_activity.h>

#include <cstdint>

namespace fusescope::profiler {

/// Every call that the collector makes into CUPTI.
struct CuptiApi {
    decltype(&cuptiSubscribe) subscribe = nullptr;
    decltype(&cuptiEnableCallback) enableCallback = nullptr;
    decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
    decltype(&cuptiSetThreadIdType) setThreadIdType = nullptr;
    decltype(&cuptiActivityRegisterTimestampCallback) registerClock = nullptr;
    decltype(&cuptiActivityRegisterCallbacks) registerBuffers = nullptr;
    decltype(&cuptiActivityEnable) enable = nullptr;
    decltype(&cuptiActivityDisable) disable = nullptr;
    decltype(&cuptiActivityPushExternalCorrelationId) push = nullptr;
    decltype(&cuptiActivityPopExternalCorrelationId) pop = nullptr;
    decltype(&cuptiActivityFlushAll) flushAll = nullptr;
    decltype(&cuptiActivityGetNextRecord) nextRecord = nullptr;
    decltype(&cuptiActivityGetNumDroppedRecords) droppedRecords = nullptr;
    decltype(&cuptiGetCallbackName) callbackName = nullptr;
    decltype(&cuptiGetResultString) resultString = nullptr;

    /// Turns one function's records on or off. Both are null before CUDA 12.5.
    using EnableFunction = CUptiResult (*)(CUpti_CallbackId, std::uint8_t);
    EnableFunction enableRuntimeFunction = nullptr;
    EnableFunction enableDriverFunction = nullptr;
};

/// The functions of the CUPTI that LibTorch has loaded: a second copy would see nothing. Throws UserError.
CuptiApi loadCupti();

} // namespace fusescope::profiler
