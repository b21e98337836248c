#include "core/codegen/host_kernel.h"

#include "core/support/child_process.h"
#include "core/support/error.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"

#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <mutex>

namespace fusescope::codegen {
namespace {

// What NVRTC would provide. NNC's own half-precision conversions are for CUDA compilers only.
constexpr std::string_view builtIns = R"(
#include <math.h>
#include <stdlib.h>
#undef NAN
#define __global__
#define __device__
#define __host__
#define __align__(bytes) alignas(bytes)
#define __syncthreads()
struct HostDim { long long x, y, z; };
static thread_local HostDim threadIdx, blockIdx;
static HostDim hostDim(long long x, long long y = 1, long long z = 1) { return {x, y, z}; }
template <class To, class From> To hostBits(From from) { To to; __builtin_memcpy(&to, &from, sizeof to); return to; }
template <class T> struct HostArgument { static T of(void* address) { return *(T*)address; } };
template <class T> struct HostArgument<T*> { static T* of(void* address) { return (T*)address; } };
template <class T> T __ldg(const T* address) { return *address; }
static long long Max(long long a, long long b, int) { return a > b ? a : b; }
static long long Min(long long a, long long b, int) { return a < b ? a : b; }
static float __int_as_float(unsigned bits) { return hostBits<float>(bits); }
#define rsqrtf(x) (1.f / sqrtf(x))
#define rsqrt(x) (1. / sqrt(x))
struct __half;
struct __nv_bfloat16;
static __half __float2half(float);
static __nv_bfloat16 __float2bfloat16(float);
#define __half2float(x) ((float)hostBits<_Float16>(x))
#define __bfloat162float(x) hostBits<float>((unsigned)hostBits<unsigned short>(x) << 16)
)";

constexpr std::string_view toHalf = R"(
static __half __float2half(float x) { return hostBits<__half>((_Float16)x); }
)";

constexpr std::string_view toBfloat16 = R"(
static __nv_bfloat16 __float2bfloat16(float x) {
    const unsigned bits = hostBits<unsigned>(x), nearestEven = bits + 0x7fff + (bits >> 16 & 1);
    return hostBits<__nv_bfloat16>((unsigned short)(x != x ? 0x7fff : nearestEven >> 16));
}
)";

std::vector<std::string_view> parametersOf(const ir::Group& group) {
    const std::string_view source = group.source;
    const auto open = source.find('(', source.find("void " + group.kernel));
    return open == std::string_view::npos
               ? std::vector<std::string_view>()
               : split(source.substr(open + 1, source.find(')', open) - open - 1), ',');
}

/// The source as it is, between the built-ins and a loop over its grid, which may name its parameters.
std::string programFor(const ir::Group& group) {
    const auto uses = [&](const char* word) { return group.source.find(word) != std::string::npos; };
    std::string text =
        concat(builtIns, group.source, uses("__half") ? toHalf : "", uses("__nv_bfloat16") ? toBfloat16 : "",
               "extern \"C\" void hostEntry(void* const* hostArguments) {\n");
    std::vector<std::string_view> names;
    for (const std::string_view parameter : parametersOf(group)) {
        const std::string_view name = parameter.substr(parameter.rfind(' ') + 1);
        text += concat(parameter, " = HostArgument<decltype(", name, ")>::of(hostArguments[", names.size(),
                       "]);\n");
        names.push_back(name);
    }
    text +=
        concat("const HostDim gridDim = hostDim(", group.grid, "), blockDim = hostDim(", group.block, ");\n");
    for (const auto& level : {std::pair("blockIdx.", "gridDim."), std::pair("threadIdx.", "blockDim.")})
        for (const char axis : {'z', 'y', 'x'})
            text += concat("for (", level.first, axis, " = 0; ", level.first, axis, " < ", level.second, axis,
                           "; ++", level.first, axis, ")\n");
    return concat(text, group.kernel, '(', join(names, ", "), ");\n}\n");
}

/// Null if it cannot be built. The library stays loaded.
void* build(const std::string& program) try {
    const TemporaryFolder folder;
    const std::string source = folder / "kernel.cpp";
    const std::string library = folder / "kernel.so";
    std::ofstream(source) << program;
    const bool built = ChildProcess::succeeds({"c++", "-std=c++11", "-O1", "-w", "-fwrapv", "-pipe", "-fPIC",
                                               "-shared", "-fno-semantic-interposition",
                                               "-ftls-model=local-dynamic", source, "-o", library});
    void* loaded = built ? dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
    return loaded != nullptr ? dlsym(loaded, "hostEntry") : nullptr;
} catch (const UserError&) {
    return nullptr;
}

std::mutex mutex;
HostKernel::Counts tally;

} // namespace

std::optional<HostKernel> HostKernel::compile(const ir::Group& group) {
    static std::map<std::string, void*> built;
    const std::lock_guard lock(mutex);
    const auto [known, isNew] = built.try_emplace(programFor(group), nullptr);
    if (isNew && !group.source.empty())
        known->second = build(known->first);
    if (known->second == nullptr) {
        ++tally.failed;
        return std::nullopt;
    }
    ++tally.compiled;
    return HostKernel(reinterpret_cast<Entry>(known->second), parametersOf(group).size());
}

void HostKernel::launch(std::span<void* const> arguments) const {
    if (arguments.size() != parameters_)
        throw std::logic_error(
            concat("A kernel of ", parameters_, " parameters was given ", arguments.size(), '.'));
    entry_(arguments.data());
}

HostKernel::Counts HostKernel::counts() {
    const std::lock_guard lock(mutex);
    return tally;
}

} // namespace fusescope::codegen
