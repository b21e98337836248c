#pragma once

#include "app/preload/profilers.h"
#include "core/ir/program.h"

#include <filesystem>

/// Records one call at a time with LibTorch's own profiler, which gives way to the program's.
namespace fusescope::record::timeline {

void listenTo(Profilers& profilers);

/// On this thread, unless any profiler is running. Returns whether it started.
bool start(std::filesystem::path file, bool withGpu);
/// After a call. On the main thread it goes on until the next one, for the eager code in between, but not for
/// ever.
void linger();
/// Writes the file, if it is running on this thread.
void stop();
/// For a forked child, whose copy of the profiler would collect for ever.
void abandon();

/// As Watcher::enterNode().
void mark(ir::NodeId node, int depth);

} // namespace fusescope::record::timeline
