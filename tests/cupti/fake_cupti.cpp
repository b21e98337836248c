#include "tests/cupti/fake_state.h"

#include "core/support/thread_id.h"

#include <algorithm>
#include <thread>
#include <unistd.h>
#include <utility>

namespace fusescope::testing {
namespace {

using State = FakeCupti::State;

State* current = nullptr;

/// Runs one of CUPTI's functions under the lock, unless it has been made to fail.
template <class Body>
CUptiResult call(const std::string& function, Body body) {
    const std::lock_guard lock(current->mutex);
    if (const auto failure = current->failures.find(function); failure != current->failures.end())
        return failure->second;
    current->expect(current->subscribed || function == "subscribe", function + " without a subscription");
    body(*current);
    return CUPTI_SUCCESS;
}

template <class Body>
CUptiResult configure(const std::string& function, Body body) {
    return call(function, [&](State& state) {
        state.expect(state.enabled.empty(), function + " after a kind was enabled");
        body(state);
    });
}

CUptiResult subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc, void*) {
    if (current->subscribed)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return call("subscribe", [&](State& state) {
        state.subscribed = true;
        *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
    });
}

CUptiResult unsubscribe(CUpti_SubscriberHandle handle) {
    return configure("unsubscribe", [&](State& state) {
        state.expect(handle == reinterpret_cast<CUpti_SubscriberHandle>(&state), "unsubscribe of a stranger");
        state.expect(!state.owesForcedFlush, "unsubscribe before a forced flush");
        for (const auto& stack : state.tokens)
            state.expect(stack.second.empty(), "a thread pushed more than it popped");
        state.subscribed = false;
    });
}

CUptiResult enable(CUpti_ActivityKind kind) {
    return call("enable", [&](State& state) {
        state.expect(state.request && state.complete && state.clock, "enable before buffers and clock");
        state.expect(kind != CUPTI_ACTIVITY_KIND_KERNEL, "the kind that serializes kernels was enabled");
        state.enabled.insert(kind);
    });
}

CUptiResult disable(CUpti_ActivityKind kind) {
    return call("disable", [&](State& state) {
        state.expect(state.enabled.erase(kind) == 1, "disable of a kind that was not enabled");
        state.owesForcedFlush = true;
    });
}

CUptiResult push(CUpti_ExternalCorrelationKind kind, std::uint64_t token) {
    return call("push", [&](State& state) {
        state.expect(kind == CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2, "push on another library's stack");
        state.tokens[fusescope::systemThreadId()].push_back(token);
    });
}

CUptiResult pop(CUpti_ExternalCorrelationKind kind, std::uint64_t* token) {
    return call("pop", [&](State& state) {
        auto& stack = state.tokens[fusescope::systemThreadId()];
        state.expect(kind == CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2 && !stack.empty(), "pop without a push");
        if (!stack.empty()) {
            *token = stack.back();
            stack.pop_back();
        }
    });
}

/// Into at least three buffers where there are that many records.
std::vector<State::Buffer> pack(State& state) {
    std::shuffle(state.records.begin(), state.records.end(), state.random);
    const std::size_t perBuffer = std::clamp<std::size_t>(state.records.size() / 3, 1, 500);
    std::vector<State::Buffer> buffers;
    for (std::size_t i = 0; i < state.records.size(); ++i) {
        if (i % perBuffer == 0) {
            State::Buffer& fresh = buffers.emplace_back();
            std::size_t maxRecords = 0;
            state.request(&fresh.bytes, &fresh.size, &maxRecords);
            state.expect(fresh.bytes && fresh.size >= 256 * perBuffer, "a buffer was declined or too small");
            state.expect(reinterpret_cast<std::uintptr_t>(fresh.bytes) % 8 == 0, "a buffer was not aligned");
        }
        State::Buffer& buffer = buffers.back();
        const State::Record& record = state.records[i];
        std::copy(record.bytes.begin(), record.bytes.end(), buffer.bytes + buffer.used);
        buffer.used += record.bytes.size();
        buffer.names.push_back(record.name);
    }
    state.records.clear();
    if (!buffers.empty() && std::exchange(state.unfinished, false)) {
        std::fill_n(buffers.back().bytes + buffers.back().used, sizeof(CUpti_ActivityAPI), 0);
        buffers.back().used += sizeof(CUpti_ActivityAPI);
    }
    return buffers;
}

CUptiResult flushAll(std::uint32_t flag) {
    std::vector<State::Buffer> due;
    const CUptiResult result = call("flush", [&](State& state) {
        const bool forced = (flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0;
        state.expect(!forced || state.enabled.empty(), "a forced flush while tracing");
        state.owesForcedFlush = state.owesForcedFlush && !forced;
        due = pack(state);
        const std::vector<State::Buffer> late = std::exchange(state.withheld, {});
        if (!forced && !due.empty() && ++state.flushes % 3 != 0) {
            state.withheld.push_back(due.back());
            due.pop_back();
        }
        due.insert(due.end(), late.begin(), late.end());
    });
    std::thread([&] {
        for (const State::Buffer& buffer : due) {
            current->complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
            for (const auto& name : buffer.names)
                if (name)
                    std::fill(name->begin(), name->end(), '?');
        }
    }).join();
    return result;
}

} // namespace

FakeCupti::FakeCupti(unsigned seed) : state_(std::make_unique<State>()) {
    state_->random.seed(seed);
    current = state_.get();
}

FakeCupti::~FakeCupti() {
    current = nullptr;
}

profiler::CuptiApi FakeCupti::api() const {
    profiler::CuptiApi api = profiler::loadCupti();
    api.subscribe = subscribe;
    api.unsubscribe = unsubscribe;
    api.enable = enable;
    api.disable = disable;
    api.push = push;
    api.pop = pop;
    api.flushAll = flushAll;
    // Like CUPTI before 12.5, it cannot leave single functions out.
    api.enableRuntimeFunction = api.enableDriverFunction = nullptr;
    api.setThreadIdType = [](CUpti_ActivityThreadIdType type) {
        return configure("setThreadIdType", [&](State& state) {
            state.systemThreadIds = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
        });
    };
    api.registerClock = [](CUpti_TimestampCallbackFunc clock) {
        return configure("registerClock", [&](State& state) { state.clock = clock; });
    };
    api.registerBuffers = [](CUpti_BuffersCallbackRequestFunc request,
                             CUpti_BuffersCallbackCompleteFunc complete) {
        return configure("registerBuffers", [&](State& state) {
            state.request = request;
            state.complete = complete;
        });
    };
    api.droppedRecords = [](CUcontext, std::uint32_t, std::size_t* dropped) {
        return call("droppedRecords", [&](State& state) { *dropped = std::exchange(state.dropped, 0); });
    };
    return api;
}

void FakeCupti::leaveRecordUnfinished() {
    const std::lock_guard lock(state_->mutex);
    state_->unfinished = true;
}

void FakeCupti::fail(const std::string& function, CUptiResult result) {
    const std::lock_guard lock(state_->mutex);
    state_->failures[function] = result;
}

bool FakeCupti::subscribed() const {
    const std::lock_guard lock(state_->mutex);
    return state_->subscribed;
}

std::vector<std::string> FakeCupti::violations() const {
    const std::lock_guard lock(state_->mutex);
    return state_->violations;
}

} // namespace fusescope::testing
