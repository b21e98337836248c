/// The process that the driver was preloaded into.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace fusescope::virtual_gpu {

/// Guards all of the driver's state. No effect runs under it.
std::recursive_mutex& driverLock();

std::string variable(const char* name);
int numberIn(const char* name, int otherwise);

/// A copy that lasts as long as the process, since CUPTI's clients keep kernels' names by pointer.
const char* interned(const std::string& text);

std::string demangled(const char* kernel);

/// The path of the loaded library whose file name starts so, or an empty one.
std::filesystem::path loadedLibrary(std::string_view prefix);
/// That library's own definition of a function.
void* functionOf(std::string_view library, const char* name);

/// What the command printed, if it succeeded. It runs without the virtual GPU.
std::optional<std::string> outputOf(const std::string& shellCommand);

} // namespace fusescope::virtual_gpu

// NVIDIA's libraries are found at run time, since linking them would load them into every child process.
#define REAL(library, name)                                                                                  \
    [] {                                                                                                     \
        static void* const found = fusescope::virtual_gpu::functionOf(library, #name);                       \
        return reinterpret_cast<decltype(&(name))>(found);                                                   \
    }()

// The assembler name lets a definition differ from the header's declaration, which changes between releases
// of CUDA. Only the leading arguments that are read need be declared.
#define ENTRY(name, ...)                                                                                     \
    int entry_##name(__VA_ARGS__) asm(#name);                                                                \
    int entry_##name(__VA_ARGS__)
