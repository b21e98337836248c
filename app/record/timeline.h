#pragma once

#include "app/preload/profilers.h"
#include "core/ir/program.h"

#include <filesystem>

/// Records one call at a time with LibTorch's own profiler, which gives way to the program's. A call is a
/// step of a C++ program. In a Python program, whose steps the Python recorder knows, this only marks the
/// nodes.
namespace fusescope::record::timeline {

void listenTo(Profilers& profilers);

bool isLed();
bool isLeadersOn();
/// Has the leader keep timelines of the next few steps.
void noteOptimization();

/// On this thread, unless any profiler is running. Returns whether it started.
bool start(std::filesystem::path file, bool withGpu);
/// After a call. On the main thread it goes on until the next one, for the eager code in between, but not for
/// ever.
void linger();
/// Writes the file, if it is running on this thread.
void stop();
/// For a forked child, whose copy of the profiler would collect for ever.
void abandon();

/// As NodeListener::enterNode().
void mark(ir::NodeId node, int depth);

} // namespace fusescope::record::timeline
