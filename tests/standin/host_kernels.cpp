// NNC's kernels really run. The source that went to NVRTC is compiled again as C++, inside loops
// over the grid and block that cuLaunchKernel was given.

#include "tests/standin/standin.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace standin {
namespace {

constexpr const char* before = R"(
#include <math.h>
#include <stdlib.h>
#undef NAN
#define __global__
#define __device__
#define __host__
#define __align__(n) alignas(n)
#define __ldg(p) (*(p))
#define __int_as_float(i) __builtin_bit_cast(float, (unsigned)(i))
#define rsqrtf(x) (1 / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
#define __half2float(h) float(__builtin_bit_cast(_Float16, h))
#define __float2half(f) __builtin_bit_cast(__half, _Float16(f))
#define __bfloat162float(h) __builtin_bit_cast(float, unsigned(__builtin_bit_cast(unsigned short, h)) << 16)
#define __float2bfloat16(f) __builtin_bit_cast(__nv_bfloat16, roundTo16(__builtin_bit_cast(unsigned, float(f))))
static unsigned short roundTo16(unsigned u) { return (u << 1) > 0xff000000 ? 0x7fff : (u + 0x7fff + (u >> 16) % 2) >> 16; }
struct Index { unsigned x, y, z; };
static thread_local Index blockIdx, threadIdx;
)";

constexpr const char* after = R"(
typedef unsigned long long Word;
template <class T> Word word(T value, void* (*)(const void*)) { Word w = 0; __builtin_memcpy(&w, &value, sizeof value); return w; }
template <class T> Word word(T* address, void* (*onHost)(const void*)) { return (Word)onHost(address); }
template <class... A> void packFor(void (*)(A...), void** in, Word* out, void* (*onHost)(const void*)) {
    ((*out++ = word(*(A*)*in++, onHost)), ...);
}
template <class... A> struct Invoke { Invoke(void (*kernel)(A...), A... a) { kernel(a...); } };
template <class... A> void callWith(void (*kernel)(A...), const Word* in) { Invoke<A...>{kernel, *(A*)in++...}; }
template <class... A> int countOf(void (*)(A...)) { return sizeof...(A); }
#define OVER(i, n) for (i.z = 0; i.z < n.z; ++i.z) for (i.y = 0; i.y < n.y; ++i.y) for (i.x = 0; i.x < n.x; ++i.x)
extern "C" int standinCount() { return countOf(KERNEL); }
extern "C" void standinPack(void** in, Word* out, void* (*onHost)(const void*)) { packFor(KERNEL, in, out, onHost); }
extern "C" void standinRun(const Word* in, Index grid, Index block) { OVER(blockIdx, grid) OVER(threadIdx, block) callWith(KERNEL, in); }
)";

thread_local std::string lastSource;
decltype(&nvrtcCreateProgram) realCreateProgram;

nvrtcResult createProgram(nvrtcProgram* program, const char* source, const char* name, int count,
                          const char* const* headers, const char* const* names) {
    lastSource = source;
    return realCreateProgram(program, source, name, count, headers, names);
}

/// Tests compile the same few kernels in many processes, so the libraries are kept, by the hash of their
/// text.
std::filesystem::path libraryOf(const std::string& text) {
    const std::filesystem::path folder = STANDIN_KERNELS;
    std::filesystem::path library = folder / (std::to_string(std::hash<std::string>()(text)) + ".so");
    if (std::filesystem::exists(library))
        return library;
    std::filesystem::create_directories(folder);
    const std::string stem =
        folder / ("unfinished-" + std::to_string(static_cast<pid_t>(syscall(SYS_gettid))));
    std::ofstream(stem + ".cpp") << text;
    const std::string command =
        "LD_PRELOAD= c++ -std=c++17 -O1 -w -fwrapv -fno-strict-aliasing -fPIC -shared '" + stem +
        ".cpp' -o '" + stem + ".so'";
    // NOLINTNEXTLINE(bugprone-command-processor): The command holds only paths that the stand-in made.
    if (std::system(command.c_str()) == 0)
        std::filesystem::rename(stem + ".so", library);
    std::filesystem::remove(stem + ".cpp");
    return library;
}

} // namespace

Runner compileForHost(const std::string& kernel) {
    if (!computesValues() || !kernel.starts_with("fused") || lastSource.find(kernel) == std::string::npos)
        return nullptr;
    const std::string text = before + lastSource + "\n#define KERNEL " + kernel + after;
    void* const library = dlopen(libraryOf(text).c_str(), RTLD_NOW);
    if (!library)
        return nullptr;
    const int count = reinterpret_cast<int (*)()>(dlsym(library, "standinCount"))();
    const auto pack = reinterpret_cast<void (*)(void**, std::uint64_t*, void* (*)(const void*))>(
        dlsym(library, "standinPack"));
    const auto run =
        reinterpret_cast<void (*)(const std::uint64_t*, uint3, uint3)>(dlsym(library, "standinRun"));
    return [=](dim3 grid, dim3 block, void** arguments) -> std::function<void()> {
        std::vector<std::uint64_t> words(count);
        pack(arguments, words.data(), onHost);
        return [=] { run(words.data(), grid, block); };
    };
}

} // namespace standin

// ATen finds NVRTC's functions with dlsym on its own handle, which no preloaded library can answer. This
// takes the place of at::DynamicLibrary::sym, through which it asks.
void* librarySymbol(void* library, const char* name) asm("_ZN2at14DynamicLibrary3symEPKc");
void* librarySymbol(void* library, const char* name) {
    static const auto real = reinterpret_cast<decltype(&librarySymbol)>(
        dlsym(dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD), "_ZN2at14DynamicLibrary3symEPKc"));
    void* const found = real(library, name);
    if (std::string_view(name) != "nvrtcCreateProgram")
        return found;
    standin::realCreateProgram = reinterpret_cast<decltype(&nvrtcCreateProgram)>(found);
    return reinterpret_cast<void*>(standin::createProgram);
}
