/// `fusescope record` preloads this into every process of its command. It knows nothing of LibTorch's
/// version, and only stands in front of a few of its functions. When a program first runs TorchScript, it
/// loads the recording library that was built for that very LibTorch, which by then is in the process however
/// it got there, and hands those functions over. Until then, and if there is no such library, they go
/// straight on to LibTorch's own.

#include "app/preload/profilers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace {

/// Each of the functions takes at most six pointers and integers, so one type forwards them all.
using Function = void* (*)(void*, void*, void*, void*, void*, void*);
using Path = std::array<char, PATH_MAX>;

std::atomic<void*> recorder = nullptr;
fusescope::Profilers profilers;

struct LibTorch {
    Path path{};
    std::array<char, 129> buildId{}; ///< In hexadecimal. Empty if it has none.
};

void readBuildId(const dl_phdr_info& library, LibTorch& found) {
    const auto padded = [](std::size_t bytes) { return (bytes + 3) / 4 * 4; };
    for (const ElfW(Phdr) & segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
        const auto* at = reinterpret_cast<const unsigned char*>(library.dlpi_addr + segment.p_vaddr);
        const unsigned char* end = segment.p_type == PT_NOTE ? at + segment.p_memsz : at;
        while (at + sizeof(ElfW(Nhdr)) <= end) {
            const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
            const unsigned char* id = at + sizeof *note + padded(note->n_namesz);
            if (note->n_type == NT_GNU_BUILD_ID && 2 * std::size_t{note->n_descsz} < found.buildId.size())
                for (std::size_t byte = 0; byte < note->n_descsz; ++byte)
                    std::snprintf(found.buildId.data() + 2 * byte, 3, "%02x", id[byte]);
            at = id + padded(note->n_descsz);
        }
    }
}

LibTorch findLibTorch() {
    LibTorch found;
    const auto isIt = [](dl_phdr_info* library, std::size_t, void* out) {
        const char* name = std::strrchr(library->dlpi_name, '/');
        if (name == nullptr || std::strncmp(name, "/libtorch_cpu.so", 16) != 0)
            return 0;
        std::snprintf(static_cast<LibTorch*>(out)->path.data(), PATH_MAX, "%s", library->dlpi_name);
        readBuildId(*library, *static_cast<LibTorch*>(out));
        return 1;
    };
    dl_iterate_phdr(isIt, &found);
    return found;
}

/// Empty if there is none for this LibTorch.
Path recorderPath() {
    const char* places = std::getenv("FUSESCOPE_RECORD_LIBRARIES");
    const LibTorch libTorch = findLibTorch();
    for (const char* place = places; place != nullptr && *place != '\0' && libTorch.buildId[0] != '\0';
         place += std::strspn(place, ":")) {
        const auto length = static_cast<int>(std::strcspn(place, ":"));
        Path path{};
        std::snprintf(path.data(), path.size(), "%.*s/libfusescope-record-%s.so", length, place,
                      libTorch.buildId.data());
        place += length;
        if (access(path.data(), R_OK) == 0)
            return path;
    }
    return {};
}

Function original(const char* name) {
    void* found = dlsym(RTLD_NEXT, name);
    if (found == nullptr) // LibTorch was opened with dlopen, and its names are not global.
        found = dlsym(dlopen(findLibTorch().path.data(), RTLD_LAZY | RTLD_NOLOAD), name);
    return reinterpret_cast<Function>(found);
}

/// For the launcher to tell the user of.
void noteUnwatched(const char* folder, const char* libTorch, const char* why) {
    Path path{};
    std::snprintf(path.data(), path.size(), "%s/%d.unwatched", folder, getpid());
    if (const int file = open(path.data(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600); file >= 0) {
        dprintf(file, "%s\n%s", libTorch, why != nullptr ? why : "");
        close(file);
    }
}

void loadRecorder() {
    const char* folder = std::getenv("FUSESCOPE_RECORD");
    if (folder == nullptr)
        return;
    const Path path = recorderPath();
    void* library = path[0] != '\0' ? dlopen(path.data(), RTLD_LAZY | RTLD_LOCAL) : nullptr;
    if (library == nullptr)
        return noteUnwatched(folder, findLibTorch().path.data(), path[0] != '\0' ? dlerror() : nullptr);
    reinterpret_cast<void (*)(fusescope::Profilers*)>(dlsym(library, "fusescope_start"))(&profilers);
    recorder = library;
}

enum class When { Always, RunningScript, ProfilerStarts, ProfilerStops };

struct Target {
    std::atomic<Function> own = nullptr;
    std::atomic<Function> recorded = nullptr;
};

Function choose(Target& target, const char* name, When when) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (when == When::RunningScript)
        pthread_once(&once, loadRecorder);
    if (when == When::ProfilerStarts || when == When::ProfilerStops) {
        if (const auto hear = profilers.hear.load())
            hear(when == When::ProfilerStarts);
        else
            profilers.isTheirs = when == When::ProfilerStarts;
    } else if (void* library = recorder) {
        if (target.recorded == nullptr)
            target.recorded = reinterpret_cast<Function>(dlsym(library, name));
        return target.recorded;
    }
    if (target.own == nullptr)
        target.own = original(name);
    return target.own;
}

} // namespace

// These two are for the Python recorder.

extern "C" fusescope::Profilers* fusescopeProfilers() {
    return &profilers;
}

extern "C" bool fusescopeHasRecorder() {
    return recorderPath()[0] != '\0';
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): only a macro can define a function under a given symbol.
#define STAND_BEFORE(function, when, name)                                                                   \
    void* function(void*, void*, void*, void*, void*, void*) __asm__(name);                                  \
    void* function(void* a, void* b, void* c, void* d, void* e, void* f) {                                   \
        static Target target;                                                                                \
        return choose(target, name, When::when)(a, b, c, d, e, f);                                           \
    }

#define STACK "ERSt6vectorIN3c106IValueESaIS4_EE"
#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define PROFILER "_ZN5torch8autograd8profiler"
#define CONFIG "ERKNS_8profiler4impl14ProfilerConfigERKSt3setINS3_12ActivityTypeESt4lessIS8_ESaIS8_EE"
#define FILTER                                                                                               \
    "RKSt13unordered_mapIS8_St13unordered_setI" STRING                                                       \
    "St4hashISM_ESt8equal_toISM_ESaISM_EESN_IS8_ESP_IS8_ESaISt4pairIKS8_SS_EEE"

STAND_BEFORE(runFunction, RunningScript, "_ZN5torch3jit13GraphFunction3run" STACK)
STAND_BEFORE(runExecutor, Always, "_ZN5torch3jit13GraphExecutor3run" STACK)
STAND_BEFORE(getPlan, Always,
             "_ZN5torch3jit26ProfilingGraphExecutorImpl19getOptimizedPlanFor" STACK "St8optionalImE")
STAND_BEFORE(constructCode, Always, "_ZN5torch3jit4CodeC1ERKSt10shared_ptrINS0_5GraphEE" STRING "m")
STAND_BEFORE(preoptimize, Always, "_ZN5torch3jit16preoptimizeGraphERSt10shared_ptrINS0_5GraphEEb")
STAND_BEFORE(formatStack, Always,
             "_ZN5torch3jit18format_stack_traceERSoRKSt6vectorINS0_10StackEntryESaIS3_EE")
STAND_BEFORE(isLogged, Always, "_ZN5torch3jit10is_enabledEPKcNS0_16JitLoggingLevelsE")
STAND_BEFORE(prefixLog, Always, "_ZN5torch3jit14jit_log_prefixENS0_16JitLoggingLevelsEPKciRK" STRING)
STAND_BEFORE(printGraph, Always, "_ZN5torch3jitlsERSoRKNS0_5GraphE")
STAND_BEFORE(printNode, Always, "_ZN5torch3jitlsERSoRKNS0_4NodeE")
STAND_BEFORE(prepareProfiler, ProfilerStarts, PROFILER "15prepareProfiler" CONFIG)
STAND_BEFORE(prepareFiltered, ProfilerStarts, PROFILER "15prepareProfiler" CONFIG FILTER)
STAND_BEFORE(prepareExtended, ProfilerStarts,
             PROFILER "15prepareProfiler" CONFIG FILTER "RKSF_ISM_SM_SO_SQ_SaISV_IKSM_SM_EEE")
STAND_BEFORE(enableProfiler, ProfilerStarts,
             PROFILER "14enableProfiler" CONFIG
                      "RKSt13unordered_setIN2at11RecordScopeESt4hashISH_ESt8equal_toISH_ESaISH_EE")
STAND_BEFORE(disableProfiler, ProfilerStops, PROFILER "15disableProfilerEv")
