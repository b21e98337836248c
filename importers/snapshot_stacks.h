#pragma once

#include "core/profiler/allocations.h"

#include <map>
#include <span>

namespace fusescope::importers {

/// Makes labels of a memory snapshot's stacks, in which Python's frames and those of C++ are mixed.
class SnapshotStacks {
public:
    SnapshotStacks(ir::Program& program, Table<profiler::BlockLabel>& labels)
        : program_(program), labels_(labels) {}

    /// The texts must outlive this.
    Id frame(std::string_view file, std::int64_t line, std::string_view function);
    Id frames() const { return frames_.size(); }
    /// The innermost frame comes first.
    Id label(std::span<const Id> stack);

private:
    struct Frame {
        ir::SourceId source = 0; ///< 0 unless it is the program's own Python, or a library's.
        int line = 0;
        std::string_view function;
        Id op = 0;
        bool isAutograds = false; ///< The op is a backward function.
        profiler::Doing doing = profiler::Doing::Forward;
    };

    ir::Program& program_;
    Table<profiler::BlockLabel>& labels_;
    Table<Frame> frames_;
    Table<std::string> ops_;
    std::map<std::tuple<const char*, std::int64_t, const char*>, Id> knownFrames_;
    std::map<std::string_view, ir::SourceId> sources_;
    std::map<std::pair<ir::LocationId, Id>, ir::LocationId> locations_;
    std::map<std::tuple<Id, ir::LocationId, profiler::Doing>, Id> knownLabels_;
};

} // namespace fusescope::importers
