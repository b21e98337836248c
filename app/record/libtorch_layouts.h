#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

/// LibTorch as a library that is built without it must see it. python/fusescope/native.py says for which
/// versions these layouts were checked, and app/record/checked_layouts.cpp holds them to the build's own.
namespace fusescope::hooks::libtorch {

/// c10::IValue
struct Value {
    static constexpr std::uint32_t tensorTag = 1;

    const void* payload = nullptr; ///< Its address is also that of an at::Tensor.
    std::uint32_t tag = 0;
};

/// c10::detail::ListImpl
struct List {
    std::array<void*, 2> counts;
    std::vector<Value> items;
};

/// c10::Device
struct Device {
    std::int8_t type;
    std::int8_t index; ///< -1 for the CPU.
};

/// The start of c10::StorageImpl.
struct Storage {
    std::array<void*, 2> counts;
    void* data;
    std::array<void*, 2> deleterAndContext;
    Device device;
};

/// at::Tensor, with the start of its c10::TensorImpl.
struct Tensor {
    struct Contents {
        std::array<void*, 2> counts;
        const Storage* storage;
    };
    const Contents* contents;
};

/// at::RecordFunction
struct Range {
    std::array<char, 200> callbacksAndName;
    std::int64_t sequence;
    const Value* firstInput;
    std::size_t inputs;
    std::array<char, 56> keywords;
    std::vector<Value> outputs;
    std::uint64_t forwardThread;
};

struct Context {};

/// at::RecordFunctionCallback
struct Callback {
    enum Scope { Function, BackwardFunction, Scopes = 10 };

    std::unique_ptr<Context> (*begun)(const Range&) = nullptr;
    void (*ended)(const Range&, Context*) = nullptr;
    double probability = 1;
    std::array<bool, Scopes> scopes{};
    bool needsInputs = false;
    bool needsOutputs = false;
    bool needsIds = false;
};

/// The program's own libtorch_cpu.so.
inline void* library = nullptr;

template <class Function>
Function* symbol(const char* name) {
    return reinterpret_cast<Function*>(dlsym(library, name));
}

inline std::uint64_t addCallback(const Callback& callback) {
    return symbol<std::uint64_t(Callback)>("_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE")(
        callback);
}

inline std::uint64_t addGlobalCallback(const Callback& callback) {
    return symbol<std::uint64_t(Callback)>("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")(
        callback);
}

inline const char* nameOf(const Range& range) {
    static auto* const ask = symbol<const char*(const Range*)>("_ZNK2at14RecordFunction4nameEv");
    return ask(&range);
}

inline void removeCallback(std::uint64_t handle) {
    symbol<void(std::uint64_t)>("_ZN2at14removeCallbackEm")(handle);
}

} // namespace fusescope::hooks::libtorch
