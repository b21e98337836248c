/// Device memory. Each device has a range of addresses that fault when the host touches them, as a GPU's do,
/// and a second range for their contents. A page of that costs nothing until it is written, which is how a
/// model without values can be of any size.
#pragma once

#include <cstddef>

namespace fusescope::virtual_gpu {

std::size_t capacityBytes();
std::size_t freeBytes(int device);

/// As cudaMalloc and cudaFree. Null if the device is full.
void* allocate(int device, std::size_t bytes);
void release(void* address);

// The same in separate steps, as PyTorch's expandable segments take them.
void* reserveAddresses(int device, std::size_t bytes);
void freeAddresses(void* address);
bool takeCapacity(int device, std::size_t bytes);
void returnCapacity(int device, std::size_t bytes);
bool mapContents(void* address, std::size_t bytes);
void unmapContents(void* address, std::size_t bytes);

/// -1 for the host's memory.
int deviceOf(const void* address);
/// The host's own addresses stay as they are.
void* contentsOf(const void* address);

void pin(const void* address, std::size_t bytes);
void unpin(const void* address);
bool isPinned(const void* address);

} // namespace fusescope::virtual_gpu
