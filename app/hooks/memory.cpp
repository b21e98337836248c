// Hears PyTorch's allocators, for python/fusescope/memory.py.
//
// The CUDA allocator reports while it holds its own lock, and a thread that has the interpreter's lock may be
// waiting for that. So no Python is asked anything then. Blocks are tied to their ops afterwards, by the
// timeline. Before there is one, an op that has allocated takes its stack as it ends.

#include "app/hooks/functions.h"
#include "app/hooks/redirect.h"
#include "app/hooks/stacks.h"
#include "app/record/libtorch_layouts.h"
#include "core/profiler/block_table.h"
#include "core/run/range_roles.h"
#include "core/support/thread_id.h"
#include "sessions/log/mapped_records.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <utility>

namespace fusescope::hooks {
namespace {

using profiler::Block;
using profiler::BlockTable;

constexpr int mostStacksTaken = 20'000;
constexpr std::int64_t leastHostBytesForStack = 64 << 10;

struct MemoryTracker {
    std::mutex mutex; ///< The interpreter's lock is never waited for under it.
    BlockTable table;
    std::atomic<bool> withHost = false; ///< Until the program uses a GPU.
    std::atomic<bool> isInSpan = false;
    int steps = 0;
    std::uint64_t opCallback = 0;

    // The interpreter's lock guards these.
    Stacks stacks{false};
    std::map<std::pair<std::string, int>, int> labels; ///< By op and frame, from 1.
    std::atomic<int> stacksTaken = 0;
};
/// None is ever destroyed, since any thread may still be in one.
std::atomic<MemoryTracker*> tracking = nullptr;

struct Allocating {
    std::int32_t thread = systemThreadId();
    const libtorch::Range* op = nullptr;
};
thread_local Allocating allocating;
thread_local std::vector<std::pair<int, std::uint64_t>> madeByOp;

std::int64_t coarseUnixNs() {
    timespec time{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void hear(MemoryTracker& own, BlockTable::Change change) {
    const Allocating& here = allocating;
    change.time = own.isInSpan.load(std::memory_order_relaxed) ? sessions::unixNs() : coarseUnixNs();
    change.thread = here.thread;
    if (here.op != nullptr && change.bytes >= (change.device == run::hostDevice ? leastHostBytesForStack : 1))
        madeByOp.emplace_back(change.device, change.address);
    const std::lock_guard lock(own.mutex);
    if (change.device != run::hostDevice && own.withHost.exchange(false))
        own.table.forget(run::hostDevice);
    if (change.device != run::hostDevice || own.withHost)
        own.table.add(change);
}

void (*reportOnGpu)(void*, std::int64_t, std::size_t, std::size_t, libtorch::Device) = nullptr;
void (*reportNew)(void*, void*, std::size_t) = nullptr;
void (*reportDelete)(void*, void*) = nullptr;
void (*save)(libtorch::Tensor*, const void*, bool, bool) = nullptr;
void (*saveOptional)(libtorch::Tensor*, const void*, bool, bool) = nullptr;

void onGpu(void* address, std::int64_t bytes, std::size_t total, std::size_t reserved,
           libtorch::Device device) {
    if (MemoryTracker* own = tracking.load(std::memory_order_relaxed))
        hear(*own, {0, reinterpret_cast<std::uintptr_t>(address), bytes, static_cast<std::int64_t>(total),
                    static_cast<std::int64_t>(reserved), device.index});
    reportOnGpu(address, bytes, total, reserved, device);
}

void onHost(void* address, std::size_t bytes) {
    if (MemoryTracker* own = tracking.load(std::memory_order_relaxed); own != nullptr && own->withHost)
        hear(*own, {0, reinterpret_cast<std::uintptr_t>(address), static_cast<std::int64_t>(bytes)});
}

void onNew(void* reporter, void* address, std::size_t bytes) {
    onHost(address, bytes);
    reportNew(reporter, address, bytes);
}

void onDelete(void* reporter, void* address) {
    onHost(address, 0);
    reportDelete(reporter, address);
}

/// A SavedVariable starts with its tensor, which is gone again if a hook has packed it, as a checkpoint does.
template <auto& Construct>
void onSave(libtorch::Tensor* saved, const void* tensor, bool isOutput, bool isInPlaceOnView) {
    Construct(saved, tensor, isOutput, isInPlaceOnView);
    MemoryTracker* own = tracking.load(std::memory_order_relaxed);
    const libtorch::Storage* storage = own != nullptr && own->isInSpan ? saved->contents->storage : nullptr;
    if (storage == nullptr)
        return;
    const std::lock_guard lock(own->mutex);
    if (Block* block =
            own->table.find(storage->device.index, reinterpret_cast<std::uintptr_t>(storage->data)))
        block->flags |= Block::Saved;
}

template <class Function>
void hook(const char* library, const char* name, Function*& original, Function* replacement) {
    if (void* found = redirect(library, name, reinterpret_cast<void*>(replacement)))
        original = reinterpret_cast<Function*>(found);
}

void hookAllocators() {
    constexpr auto saving = "_ZN5torch8autograd13SavedVariableC1ERKN2at6TensorEbb";
    hook("libc10_cuda.so", "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", reportOnGpu, onGpu);
    hook("libc10.so", "_ZN3c1025ProfiledCPUMemoryReporter3NewEPvm", reportNew, onNew);
    hook("libc10.so", "_ZN3c1025ProfiledCPUMemoryReporter6DeleteEPv", reportDelete, onDelete);
    hook("libtorch_cpu.so", saving, save, onSave<save>);
    hook("libtorch_python.so", saving, save, onSave<save>);
    hook("libtorch_cpu.so", "_ZN5torch8autograd13SavedVariableC1ERKSt8optionalIN2at6TensorEEbb", saveOptional,
         onSave<saveOptional>);
    pthread_atfork(nullptr, nullptr, [] {
        tracking = nullptr;
        allocating = {};
    });
}

/// Under the interpreter's lock.
int labelHere(MemoryTracker& own, const char* op) {
    const int frame = own.stacks.innermostFrame();
    return own.labels.try_emplace({op, frame}, static_cast<int>(own.labels.size()) + 1).first->second;
}

std::unique_ptr<libtorch::Context> beginOp(const libtorch::Range& range) {
    if (allocating.op == nullptr && run::roleOfRange(libtorch::nameOf(range)) == run::RangeRole::Op)
        allocating.op = &range;
    return nullptr;
}

void endOp(const libtorch::Range& range, libtorch::Context* /*context*/) {
    if (allocating.op != &range)
        return;
    allocating.op = nullptr;
    const auto made = std::exchange(madeByOp, {});
    MemoryTracker* own = tracking;
    if (made.empty() || own == nullptr || PyGILState_GetThisThreadState() == nullptr ||
        ++own->stacksTaken > mostStacksTaken)
        return;
    const PyGILState_STATE state = PyGILState_Ensure();
    const int label = labelHere(*own, libtorch::nameOf(range));
    PyGILState_Release(state);
    const std::lock_guard lock(own->mutex);
    for (const auto& [device, address] : made)
        if (Block* block = own->table.find(device, address))
            block->label = label;
}

void stopTakingStacks(MemoryTracker& own) {
    if (const std::uint64_t callback = std::exchange(own.opCallback, 0))
        libtorch::removeCallback(callback);
}

PyObject* stopTracking(PyObject*, PyObject*) {
    if (MemoryTracker* own = tracking.exchange(nullptr)) {
        stopTakingStacks(*own);
        const std::lock_guard lock(own->mutex);
        own->table = {};
    }
    return none();
}

PyObject* startTracking(PyObject*, PyObject* arguments) {
    int withHost = 0;
    int withStacks = 0;
    if (PyArg_ParseTuple(arguments, "pp", &withHost, &withStacks) == 0)
        return nullptr;
    [[maybe_unused]] static const bool isHooked = (hookAllocators(), true);
    auto* own = new MemoryTracker; // NOLINT(cppcoreguidelines-owning-memory)
    own->withHost = withHost != 0;
    libtorch::Callback callback{beginOp, endOp};
    callback.scopes.at(libtorch::Callback::Function) = true;
    own->opCallback = withStacks != 0 ? libtorch::addGlobalCallback(callback) : 0;
    tracking = own;
    return none();
}

/// It does nothing while nothing is tracked.
template <class Work>
PyObject* withTable(const Work& work) {
    if (MemoryTracker* own = tracking) {
        const std::lock_guard lock(own->mutex);
        work(*own);
    }
    return none();
}

PyObject* keepAll(PyObject*, PyObject* isOn) {
    return withTable([&](MemoryTracker& own) {
        isOn == Py_True ? own.table.openSpan(sessions::unixNs()) : own.table.closeSpan(sessions::unixNs());
        own.isInSpan = isOn == Py_True;
    });
}

/// Takes a list of each tensor's device, address, bytes, kind and module.
PyObject* claimTensors(PyObject*, PyObject* tensors) {
    return withTable([&](MemoryTracker& own) {
        own.table.beginCount();
        BlockTable::Change held{.time = sessions::unixNs()};
        int kind = 0;
        ir::ModuleId module = 0;
        for (Py_ssize_t at = 0; at < PyList_Size(tensors); ++at)
            if (PyArg_ParseTuple(PyList_GetItem(tensors, at), "iklii", &held.device, &held.address,
                                 &held.bytes, &kind, &module) != 0 &&
                (held.device != run::hostDevice || own.withHost))
                own.table.claim(held, static_cast<run::MemoryKind>(kind), module);
    });
}

PyObject* noteRefusal(PyObject*, PyObject* arguments) {
    BlockTable::Change asked{.time = sessions::unixNs(), .thread = allocating.thread};
    std::int64_t freeBytes = 0;
    std::int64_t limitBytes = 0;
    if (PyArg_ParseTuple(arguments, "illlll", &asked.device, &asked.bytes, &asked.total, &asked.reserved,
                         &freeBytes, &limitBytes) == 0)
        return nullptr;
    if (MemoryTracker* own = tracking)
        asked.label = labelHere(*own, allocating.op != nullptr ? libtorch::nameOf(*allocating.op) : "");
    return withTable([&](MemoryTracker& own) { own.table.refuse(asked, freeBytes, limitBytes); });
}

/// Returns the frames, and each label's op and frame.
PyObject* saveBlocks(PyObject*, PyObject* path) {
    const char* bytes = PyBytes_AsString(path);
    MemoryTracker* own = tracking;
    if (bytes == nullptr || own == nullptr)
        return bytes != nullptr ? Py_BuildValue("([][])") : nullptr;
    std::unique_lock lock(own->mutex);
    const profiler::MemoryLog log = own->table.log();
    lock.unlock();
    if (!log.write(bytes))
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, bytes);
    std::vector<std::pair<std::string, int>> labels(own->labels.size());
    for (const auto& [label, row] : own->labels)
        labels[row - 1] = label;
    return Py_BuildValue("(NN)", own->stacks.list(), listOf(labels, [](const auto& label) {
                             return Py_BuildValue("(si)", label.first.c_str(), label.second);
                         }));
}

} // namespace

void beginMemoryStep(std::uintptr_t kind) {
    Py_DecRef(withTable([&](MemoryTracker& own) {
        own.table.beginStep(sessions::unixNs(), kind);
        if (++own.steps == 2)
            stopTakingStacks(own);
    }));
}

std::span<PyMethodDef> memoryFunctions() {
    static auto functions = std::to_array<PyMethodDef>({
        {"start_tracking", startTracking, METH_VARARGS, nullptr},
        {"stop_tracking", stopTracking, METH_NOARGS, nullptr},
        {"keep_all_blocks", keepAll, METH_O, nullptr},
        {"claim_tensors", claimTensors, METH_O, nullptr},
        {"note_refusal", noteRefusal, METH_VARARGS, nullptr},
        {"save_blocks", saveBlocks, METH_O, nullptr},
    });
    return functions;
}

} // namespace fusescope::hooks
