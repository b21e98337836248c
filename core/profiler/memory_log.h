#pragma once

#include "core/run/memory.h"

#include <cstdio>
#include <memory>

namespace fusescope::profiler {

/// An end that has not come, on any clock.
inline constexpr std::int64_t stillHeld = INT64_MAX;

/// An allocation as it is heard of, before it is placed among a run's events.
struct Block {
    enum Flag : std::uint8_t {
        Rest = 1,
        Saved = 2,   ///< Autograd kept it for a backward pass.
        Counted = 4, ///< It was alive when the models' and optimizers' own tensors were listed.
        Claimed = 8, ///< It was one of those, and so its kind and its module are known.
    };

    std::int64_t start = 0;
    std::int64_t end = stillHeld;
    std::int64_t bytes = 0;
    /// A hash of the order of allocations and frees since its step began. Like steps give like blocks the
    /// same one, whatever their sizes.
    std::uint64_t path = 0;
    std::int32_t device = run::hostDevice;
    std::int32_t thread = 0;
    std::int32_t label = 0; ///< A row of its source's own table of ops and stacks.
    std::int32_t freeingThread = 0;
    std::int32_t freeingLabel = 0;
    ir::ModuleId module = 0;
    run::MemoryKind kind = run::MemoryKind::Other;
    std::uint8_t flags = 0;

    bool is(Flag flag) const { return (flags & flag) != 0; }
};

struct RefusedBlock {
    Block asked;
    std::int64_t freeBytes = -1;
    std::int64_t limitBytes = 0;
};

/// What a BlockTable has kept. Its file is in this machine's byte order.
struct MemoryLog {
    std::vector<Block> blocks;
    std::vector<run::MemorySpan> spans;
    std::vector<run::Reservation> reservations;
    std::vector<RefusedBlock> refusals;

    /// The earlier file stays whole until this one is.
    bool write(const std::string& path) const {
        const std::string part = path + ".part";
        const File file(std::fopen(part.c_str(), "wbe"), std::fclose);
        const auto put = [&](const auto& rows) {
            const std::size_t count = rows.size();
            return std::fwrite(&count, sizeof count, 1, file.get()) == 1 &&
                   (count == 0 || std::fwrite(rows.data(), sizeof rows[0], count, file.get()) == count);
        };
        return file && put(blocks) && put(spans) && put(reservations) && put(refusals) &&
               std::fflush(file.get()) == 0 && std::rename(part.c_str(), path.c_str()) == 0;
    }

    /// Empty if there is none.
    static MemoryLog read(const std::string& path) {
        const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
        const auto get = [&](auto& rows) {
            std::size_t count = 0;
            rows.resize(std::fread(&count, sizeof count, 1, file.get()) == 1 ? count : 0);
            return rows.empty() || std::fread(rows.data(), sizeof rows[0], count, file.get()) == count;
        };
        MemoryLog log;
        const bool isWhole =
            file && get(log.blocks) && get(log.spans) && get(log.reservations) && get(log.refusals);
        return isWhole ? log : MemoryLog();
    }

private:
    using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
};

} // namespace fusescope::profiler
