#pragma once

#include <filesystem>

/// Capture watches LibTorch by defining some of its functions in the executable, where the dynamic linker
/// finds them first. See docs/architecture.md.
namespace fusescope::codegen {

/// LibTorch's own definition of a mangled name. Aborts with a message if there is none.
void* originalSymbol(const char* name);

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
    return reinterpret_cast<Function*>(originalSymbol(name));
}

/// The folder of the `torch` package that this process loaded.
std::filesystem::path torchFolder();

} // namespace fusescope::codegen
