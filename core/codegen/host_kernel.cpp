#include "core/codegen/host_kernel.h"

#include "core/support/child_process.h"
#include "core/support/error.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "virtual_gpu/nnc_built_ins.h"

#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <mutex>

namespace fusescope::codegen {
namespace {

constexpr std::string_view launching = R"(
static HostDim hostDim(long long x, long long y = 1, long long z = 1) { return {x, y, z}; }
template <class T> struct HostArgument { static T of(void* address) { return *(T*)address; } };
template <class T> struct HostArgument<T*> { static T* of(void* address) { return (T*)address; } };
extern "C" void hostEntry(void* const* hostArguments) {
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
    std::string text = concat(virtual_gpu::nncBuiltIns, group.source, launching);
    std::vector<std::string_view> names;
    for (const std::string_view parameter : parametersOf(group)) {
        const std::string_view name = parameter.substr(parameter.rfind(' ') + 1);
        text += concat(parameter, " = HostArgument<decltype(", name, ")>::of(hostArguments[", names.size(),
                       "]);\n");
        names.push_back(name);
    }
    text +=
        concat("const HostDim gridDim = hostDim(", group.grid, "), blockDim = hostDim(", group.block, ");\n");
    return concat(text, "HOST_OVER(blockIdx, gridDim) HOST_OVER(threadIdx, blockDim) ", group.kernel, '(',
                  join(names, ", "), ");\n}\n");
}

/// Null if it cannot be built. The library stays loaded.
void* build(const std::string& program) try {
    const TemporaryFolder folder;
    const std::string source = folder / "kernel.cpp";
    const std::string library = folder / "kernel.so";
    std::ofstream(source) << program;
    std::vector<std::string> command{"c++", source, "-o", library};
    for (const std::string_view flag : split(virtual_gpu::nncCompilerFlags, ' '))
        command.emplace_back(flag);
    const bool built = ChildProcess::succeeds(command);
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
