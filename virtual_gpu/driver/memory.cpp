#include "virtual_gpu/driver/memory.h"

#include "virtual_gpu/api.h"
#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/process.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <tuple>

namespace fusescope::virtual_gpu {
namespace {

constexpr std::size_t granule = std::size_t{2} << 20;
/// Expandable segments reserve more than the device's whole memory for each stream and pool.
constexpr std::size_t addressesPerDevice = std::size_t{2} << 40;
constexpr int reservation = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Memory {
    std::array<std::map<char*, std::size_t>, mostDevices> reserved;
    std::array<std::size_t, mostDevices> takenBytes{};
    std::map<const char*, std::size_t> pinned;
};

Memory& memory() {
    static Memory& instance = *new Memory;
    return instance;
}

/// Null until the first allocation, so that a process which never uses the GPU reserves nothing.
std::atomic<char*> firstAddress = nullptr;

std::size_t allAddresses() {
    return hardware().devices * addressesPerDevice;
}

bool reserveArena() {
    if (firstAddress != nullptr)
        return true;
    void* const arena = mmap(nullptr, 2 * allAddresses() + granule, PROT_NONE, reservation, -1, 0);
    if (arena == MAP_FAILED) {
        std::fputs("fusescope: The virtual GPU has no room for its addresses. Lift `ulimit -v`.\n", stderr);
        return false;
    }
    firstAddress = static_cast<char*>(arena) + (-reinterpret_cast<std::uintptr_t>(arena)) % granule;
    return true;
}

std::size_t inGranules(std::size_t bytes) {
    return (std::max<std::size_t>(bytes, 1) + granule - 1) / granule * granule;
}

} // namespace

std::size_t capacityBytes() {
    return static_cast<std::size_t>(hardware().model.memoryMebibytes) << 20;
}

std::size_t freeBytes(int device) {
    const std::lock_guard lock(driverLock());
    return capacityBytes() - (static_cast<std::size_t>(hardware().withheldMebibytes) << 20) -
           memory().takenBytes[device];
}

void* reserveAddresses(int device, std::size_t bytes) {
    fusescope_gpu_load_values();
    const std::lock_guard lock(driverLock());
    if (!reserveArena())
        return nullptr;
    auto& reserved = memory().reserved[device];
    char* const first = firstAddress + device * addressesPerDevice;
    char* gap = first;
    for (const auto& [start, size] : reserved) {
        if (gap + inGranules(bytes) <= start)
            break;
        gap = start + size;
    }
    if (inGranules(bytes) > addressesPerDevice - (gap - first))
        return nullptr;
    reserved[gap] = inGranules(bytes);
    return gap;
}

void freeAddresses(void* address) {
    const std::lock_guard lock(driverLock());
    memory().reserved.at(deviceOf(address)).erase(static_cast<char*>(address));
}

bool takeCapacity(int device, std::size_t bytes) {
    const std::lock_guard lock(driverLock());
    const bool fits = bytes <= freeBytes(device);
    memory().takenBytes[device] += fits ? bytes : 0;
    return fits;
}

void returnCapacity(int device, std::size_t bytes) {
    const std::lock_guard lock(driverLock());
    memory().takenBytes[device] -= bytes;
}

bool mapContents(void* address, std::size_t bytes) {
    void* const contents = contentsOf(address);
    // A data loader's workers are forked, and would otherwise make every write to the device copy a page.
    return mprotect(contents, bytes, PROT_READ | PROT_WRITE) == 0 &&
           madvise(contents, bytes, MADV_DONTFORK) == 0;
}

void unmapContents(void* address, std::size_t bytes) {
    // If it fails, the old pages only stay in use.
    std::ignore = mmap(contentsOf(address), bytes, PROT_NONE, reservation | MAP_FIXED, -1, 0);
    fusescope_gpu_set_unknown(address, bytes, false);
}

void* allocate(int device, std::size_t bytes) {
    if (bytes > capacityBytes() || !takeCapacity(device, inGranules(bytes)))
        return nullptr;
    void* const address = reserveAddresses(device, bytes);
    if (address != nullptr && mapContents(address, inGranules(bytes)))
        return address;
    address != nullptr ? release(address) : returnCapacity(device, inGranules(bytes));
    return nullptr;
}

void release(void* address) {
    const std::lock_guard lock(driverLock());
    const int device = deviceOf(address);
    if (device < 0)
        return;
    if (const auto block = memory().reserved[device].extract(static_cast<char*>(address))) {
        unmapContents(address, block.mapped());
        returnCapacity(device, block.mapped());
    }
}

int deviceOf(const void* address) {
    const char* const first = firstAddress;
    const auto offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(first);
    return first != nullptr && offset < allAddresses() ? static_cast<int>(offset / addressesPerDevice) : -1;
}

void* contentsOf(const void* address) {
    return static_cast<char*>(const_cast<void*>(address)) + (deviceOf(address) < 0 ? 0 : allAddresses());
}

void pin(const void* address, std::size_t bytes) {
    const std::lock_guard lock(driverLock());
    memory().pinned[static_cast<const char*>(address)] = bytes;
}

void unpin(const void* address) {
    const std::lock_guard lock(driverLock());
    memory().pinned.erase(static_cast<const char*>(address));
}

bool isPinned(const void* address) {
    const std::lock_guard lock(driverLock());
    const auto after = memory().pinned.upper_bound(static_cast<const char*>(address));
    return after != memory().pinned.begin() && address < std::prev(after)->first + std::prev(after)->second;
}

} // namespace fusescope::virtual_gpu

void* fusescope_gpu_contents(const void* address) {
    return fusescope::virtual_gpu::contentsOf(address);
}
