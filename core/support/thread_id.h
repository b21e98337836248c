#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace fusescope {

/// glibc 2.28, for which the wheel is built, has no gettid().
inline pid_t systemThreadId() {
    return static_cast<pid_t>(::syscall(SYS_gettid));
}

} // namespace fusescope
