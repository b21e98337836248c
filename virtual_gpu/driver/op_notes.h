/// What each kernel's op was given, from which its time is estimated.
#pragma once

#include <memory>
#include <string>

namespace fusescope::virtual_gpu {

/// An op's results are known only after its kernels are launched, so they share a note that it fills in as it
/// ends. A CUDA graph keeps the notes for its replays.
struct OpNote {
    std::string text;
    int launches = 0;
};

bool namesOps();
/// Counts a kernel for this thread's innermost op. Null if there is none, or if no timeline could want it.
std::shared_ptr<OpNote> noteOfLaunch(bool isCaptured);
/// The name that Fusescope's own timelines get.
const char* nameWithOp(const char* kernel, const OpNote& note);

} // namespace fusescope::virtual_gpu
