#pragma once

#include "virtual_gpu/values/aliases.h"

namespace fusescope::virtual_gpu {

/// Lives while an op runs, and tells the driver what the op's own kernels work on.
class NotedOp {
public:
    /// The op takes its arguments from the stack, and leaves its results there.
    NotedOp(const c10::OperatorHandle& op, const Values& stack);
    NotedOp(const NotedOp&) = delete;
    ~NotedOp();

    /// For the innermost op. cuBLAS tells this while it runs, and not in its arguments.
    static void noteTf32();

private:
    std::string describe() const;

    const c10::FunctionSchema& schema_;
    const Values& stack_;
    Values arguments_;
    NotedOp* outer_;
    bool usedTf32_ = false;
    int exceptions_ = std::uncaught_exceptions();
    std::string text_;
};

} // namespace fusescope::virtual_gpu
