#pragma once

#include "core/ir/program.h"

#include <optional>
#include <span>

namespace fusescope::codegen {

/// A group's CUDA source, compiled for the CPU by this machine's C++ compiler. Its threads run one by one.
class HostKernel {
public:
    /// Empty if there is no compiler, or it rejects the source.
    static std::optional<HostKernel> compile(const ir::Group& group);

    /// A tensor's data, or the address of a number, for each of the kernel's parameters.
    void launch(std::span<void* const> arguments) const;

    struct Counts {
        int compiled = 0;
        int failed = 0;
    };
    /// Of this process's calls to compile().
    static Counts counts();

private:
    using Entry = void (*)(void* const*);

    HostKernel(Entry entry, std::size_t parameters) : entry_(entry), parameters_(parameters) {}

    Entry entry_;
    std::size_t parameters_;
};

} // namespace fusescope::codegen
