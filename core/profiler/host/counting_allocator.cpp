#include "core/profiler/host/counting_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <c10/core/impl/alloc_cpu.h>

#include <atomic>

namespace fusescope::profiler {
namespace {

std::atomic<std::int64_t> bytesInUse = 0;
std::atomic<void (*)(const void*, std::int64_t, std::int64_t)> listener = nullptr;

void count(const void* data, std::int64_t change) {
    listener.load(std::memory_order_relaxed)(
        data, change, bytesInUse.fetch_add(change, std::memory_order_relaxed) + change);
}

/// Each block's size is kept in front of it.
class CountingAllocator final : public c10::Allocator {
public:
    c10::DataPtr allocate(std::size_t bytes) override {
        char* data = nullptr;
        if (bytes > 0) {
            void* block = c10::alloc_cpu(bytes + c10::gAlignment);
            data = static_cast<char*>(block) + c10::gAlignment;
            count(data, *static_cast<std::int64_t*>(block) = static_cast<std::int64_t>(bytes));
        }
        return {data, data, release, c10::Device(c10::kCPU)};
    }

    c10::DeleterFnPtr raw_deleter() const override { return release; }

    void copy_data(void* target, const void* source, std::size_t bytes) const override {
        default_copy_data(target, source, bytes);
    }

private:
    static void release(void* data) {
        if (data == nullptr)
            return;
        void* block = static_cast<char*>(data) - c10::gAlignment;
        count(data, -*static_cast<std::int64_t*>(block));
        c10::free_cpu(block);
    }
};

} // namespace

void countCpuMemory(void (*changed)(const void*, std::int64_t, std::int64_t)) {
    static CountingAllocator allocator;
    listener = changed;
    c10::SetCPUAllocator(&allocator);
}

} // namespace fusescope::profiler
