// The virtual GPU cannot run machine code, so PyTorch's calls of NVRTC make none: a program's "binary" is its
// source. Fusescope builds each fusion group once afterwards, for its PTX and registers, under a time limit.

#include "virtual_gpu/driver/nnc_kernels.h"
#include "virtual_gpu/driver/process.h"

#include <nvrtc.h>

#include <cstdlib>
#include <cstring>
#include <map>

namespace fusescope::virtual_gpu {
namespace {

constexpr std::string_view sourceMark = "//source\n";

int createProgram(std::string** program, const char* source) {
    *program = new std::string(std::string(sourceMark) + source);
    return NVRTC_SUCCESS;
}
int destroyProgram(std::string** program) {
    delete *program;
    return NVRTC_SUCCESS;
}
int compileProgram() {
    return NVRTC_SUCCESS;
}
int sizeOfCode(const std::string* program, std::size_t* size) {
    *size = program->size() + 1;
    return NVRTC_SUCCESS;
}
int copyCode(const std::string* program, char* code) {
    std::memcpy(code, program->c_str(), program->size() + 1);
    return NVRTC_SUCCESS;
}

// PyTorch would keep such a binary in the user's cache, where a real GPU would later find it.
[[gnu::constructor]] void keepOutOfKernelCache() {
    setenv("USE_PYTORCH_KERNEL_CACHE", "0", 1);
}

} // namespace

std::string sourceIn(const void* image) {
    const char* const text = static_cast<const char*>(image);
    return std::strncmp(text, sourceMark.data(), sourceMark.size()) == 0 ? text : "";
}

} // namespace fusescope::virtual_gpu

// ATen finds NVRTC's functions with dlsym on its own handle, which no preloaded library can answer. This
// takes the place of at::DynamicLibrary::sym, through which it asks.
void* librarySymbol(void* library, const char* name) asm("_ZN2at14DynamicLibrary3symEPKc");
void* librarySymbol(void* library, const char* name) {
    using namespace fusescope::virtual_gpu;
    static const auto real = reinterpret_cast<decltype(&librarySymbol)>(
        functionOf("libtorch_cpu.so", "_ZN2at14DynamicLibrary3symEPKc"));
    const std::map<std::string_view, void*> own{
        {"nvrtcCreateProgram", reinterpret_cast<void*>(createProgram)},
        {"nvrtcDestroyProgram", reinterpret_cast<void*>(destroyProgram)},
        {"nvrtcCompileProgram", reinterpret_cast<void*>(compileProgram)},
        {"nvrtcGetCUBINSize", reinterpret_cast<void*>(sizeOfCode)},
        {"nvrtcGetPTXSize", reinterpret_cast<void*>(sizeOfCode)},
        {"nvrtcGetCUBIN", reinterpret_cast<void*>(copyCode)},
        {"nvrtcGetPTX", reinterpret_cast<void*>(copyCode)}};
    const auto found = own.find(name);
    return found != own.end() ? found->second : real(library, name);
}
