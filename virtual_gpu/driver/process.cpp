#include "virtual_gpu/driver/process.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <set>

namespace fusescope::virtual_gpu {

// LibTorch calls in from its static destructors, so none of the driver's state is ever destroyed.
std::recursive_mutex& driverLock() {
    static auto& mutex = *new std::recursive_mutex;
    return mutex;
}

std::string variable(const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr ? text : "";
}

int numberIn(const char* name, int otherwise) {
    const std::string text = variable(name);
    std::from_chars(text.data(), text.data() + text.size(), otherwise);
    return otherwise;
}

std::string demangled(const char* kernel) {
    // Generated kernels' names are not mangled, and a plain "f" would come back as "float".
    const std::unique_ptr<char, void (*)(void*)> plain(
        std::string_view(kernel).starts_with("_Z") ? abi::__cxa_demangle(kernel, nullptr, nullptr, nullptr)
                                                   : nullptr,
        std::free);
    return plain ? plain.get() : kernel;
}

const char* interned(const std::string& text) {
    static auto& texts = *new std::set<std::string>;
    const std::lock_guard lock(driverLock());
    return texts.insert(text).first->c_str();
}

std::filesystem::path loadedLibrary(std::string_view prefix) {
    std::pair<std::string_view, std::filesystem::path> search{prefix, {}};
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* data) {
            auto& [wanted, found] = *static_cast<decltype(search)*>(data);
            const std::string_view path = library->dlpi_name;
            if (path.substr(path.rfind('/') + 1).starts_with(wanted))
                found = path;
            return found.empty() ? 0 : 1;
        },
        &search);
    return search.second;
}

void* functionOf(std::string_view library, const char* name) {
    const std::filesystem::path path = loadedLibrary(library);
    return path.empty() ? nullptr : dlsym(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD), name);
}

std::optional<std::string> outputOf(const std::string& shellCommand) {
    // NOLINTNEXTLINE(bugprone-command-processor): Its callers quote every path in it.
    std::FILE* pipe = popen(("LD_PRELOAD= " + shellCommand).c_str(), "re");
    if (pipe == nullptr)
        return std::nullopt;
    std::string output;
    for (std::array<char, 512> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;)
        output += line.data();
    return pclose(pipe) == 0 ? std::optional(output) : std::nullopt;
}

} // namespace fusescope::virtual_gpu
