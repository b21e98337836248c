#include "virtual_gpu/driver/nnc_kernels.h"

#include "core/support/shell_quote.h"
#include "virtual_gpu/api.h"
#include "virtual_gpu/driver/memory.h"
#include "virtual_gpu/driver/process.h"
#include "virtual_gpu/nnc_built_ins.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace fusescope::virtual_gpu {
namespace {

/// A kernel's arguments take at most 4 kB.
constexpr std::size_t mostArguments = 1024;

constexpr const char* entryPoints = R"(
typedef unsigned long long Word;
struct Shape { unsigned x, y, z; };
template <class T> bool isPointer(T*) { return false; }
template <class T> bool isPointer(T**) { return true; }
template <class... A> int pack(void (*)(A...), void** in, Word* out, bool* flags) {
    int each[] = {(__builtin_memcpy(out++, *in++, sizeof(A)), *flags++ = isPointer((A*)0))...};
    return sizeof...(A);
}
template <class... A> struct Launch {
    Launch(Shape grid, Shape block, A... a) { HOST_OVER(blockIdx, grid) HOST_OVER(threadIdx, block) KERNEL(a...); }
};
template <class... A> void run(void (*)(A...), const Word* in, Shape grid, Shape block) { Launch<A...>{grid, block, *(A*)in++...}; }
extern "C" int hostPack(void** in, Word* out, bool* flags) { return pack(KERNEL, in, out, flags); }
extern "C" void hostRun(const Word* in, Shape grid, Shape block) { run(KERNEL, in, grid, block); }
)";

/// The same few kernels come back in each process of a capture, so they are kept by the hash of their text.
std::filesystem::path builtLibrary(const std::string& text) {
    const std::filesystem::path folder = variable("FUSESCOPE_GPU_CACHE") + "/nnc";
    std::filesystem::path library = folder / (std::to_string(std::hash<std::string>()(text)) + ".so");
    std::error_code ignored;
    if (std::filesystem::exists(library, ignored))
        return library;
    std::filesystem::create_directories(folder, ignored);
    const std::string stem = folder / ("unfinished-" + std::to_string(syscall(SYS_gettid)));
    std::ofstream(stem + ".cpp") << text;
    if (outputOf("c++ " + std::string(nncCompilerFlags) + ' ' + shellQuote(stem + ".cpp") + " -o " +
                 shellQuote(stem + ".so") + " 2>&1"))
        std::filesystem::rename(stem + ".so", library, ignored);
    std::filesystem::remove(stem + ".cpp", ignored);
    return library;
}

} // namespace

NncKernel::NncKernel(const std::string& name, const std::string& source) {
    if (!name.starts_with("fused") || source.empty())
        return;
    const std::string text = std::string(nncBuiltIns) + source + "\n#define KERNEL " + name + entryPoints;
    if (void* const library = dlopen(builtLibrary(text).c_str(), RTLD_NOW)) {
        pack_ = reinterpret_cast<decltype(pack_)>(dlsym(library, "hostPack"));
        run_ = reinterpret_cast<decltype(run_)>(dlsym(library, "hostRun"));
    }
}

std::function<void()> NncKernel::bound(dim3 grid, dim3 block, void** arguments) const {
    if (run_ == nullptr)
        return nullptr;
    std::vector<std::uint64_t> words(mostArguments);
    std::array<bool, mostArguments> isPointer{};
    words.resize(pack_(arguments, words.data(), isPointer.data()));
    for (std::size_t at = 0; at < words.size(); ++at)
        if (isPointer[at])
            words[at] = reinterpret_cast<std::uint64_t>(contentsOf(reinterpret_cast<void*>(words[at])));
    // Each thread of such a kernel makes one element, which is all that it tells of its tensors' sizes.
    const std::size_t bytes = sizeof(float) * grid.x * grid.y * grid.z * block.x * block.y * block.z;
    return [=, run = run_] {
        if (!fusescope_gpu_is_hollow(bytes))
            run(words.data(), grid, block);
    };
}

} // namespace fusescope::virtual_gpu
