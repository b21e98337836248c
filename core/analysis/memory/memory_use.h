#pragma once

#include "core/run/run.h"

#include <array>
#include <optional>
#include <span>

/// What a device's memory holds at a moment, such as its peak.
namespace fusescope::analysis {

using Blocks = std::vector<const run::Allocation*>;

struct KindWords {
    const char* label; ///< "Activations"
    std::uint32_t color;
};
const KindWords& wordsFor(run::MemoryKind kind);

/// Blocks of one kind from one line and op. Like layers count together.
struct Holder {
    std::int64_t bytes = 0;
    run::MemoryKind kind = run::MemoryKind::Other;
    std::string module; ///< "layers.*.mlp"
    std::string source; ///< "model.py:14"
    std::string op;
    Blocks blocks; ///< The largest first.

    /// "3.9 GiB from aten::linear at model.py:14", with as much as is known.
    std::string inWords() const;
};

/// The largest first.
std::vector<Holder> holdersOf(const run::Run& run, const Blocks& blocks);
/// "saved for backward, until MulBackward0"
std::string keeperOf(const run::Run& run, const run::Allocation& block);

struct MemoryMoment {
    MemoryMoment(const run::Run& run, int ofDevice, std::int64_t when);

    std::int64_t operator[](run::MemoryKind kind) const { return kinds.at(static_cast<std::size_t>(kind)); }
    Blocks of(run::MemoryKind kind) const;
    /// Those that hold anything, the largest first.
    std::vector<run::MemoryKind> largestKinds() const;
    /// "15.0 GiB of parameters, 4.1 GiB of activations and 2 MiB of temporaries"
    std::string kindsInWords() const;

    int device;
    std::int64_t time;
    std::int64_t bytes = 0;
    std::int64_t reservedBytes = 0; ///< 0 on the host.
    std::array<std::int64_t, run::memoryKindCount> kinds{};
    Blocks alive; ///< The largest first.
};

struct MemoryUse {
    /// Of the whole run. For a capture, of its steady calls, as its times are.
    MemoryMoment peak;
    std::int64_t peakReservedBytes = 0;
    std::int64_t capacityBytes = 0; ///< 0 where it is not known.

    /// "GPU 1", or "CPU"
    std::string deviceName() const;
    /// "The peak is 60.2 GiB of the GPU's 79.2 GiB, with 61.0 GiB reserved, in step 2."
    std::string headline(const run::Run& run) const;
};

/// The GPUs that have allocations, or else the host.
std::vector<int> memoryDevicesOf(const run::Run& run);
MemoryUse memoryUseOf(const run::Run& run, int device);
/// Of the first of those devices.
std::optional<MemoryUse> memoryUseOf(const run::Run& run);

/// The step or call that had last begun then, or 0.
Id stepAtOrBefore(const run::Trace& trace, std::int64_t time);
/// "step 3", "call 3", or empty for 0.
std::string stepInWords(const run::Run& run, Id step);

/// The refused request that ended the run, if one did.
const run::OutOfMemory* fatalRefusalOf(const run::Run& run);

/// An allocation or a free.
struct MemoryEdge {
    std::int64_t time;
    std::int64_t bytes;
    const run::Allocation* block;
};
/// In order of time.
std::vector<MemoryEdge> edgesOf(const run::Run& run, int device);

} // namespace fusescope::analysis
