#pragma once

#include <functional>
#include <memory>

namespace fusescope::optimizer {

/// Some GPU work, recorded once and launched as a whole.
class CudaGraph {
public:
    /// Moves this thread off the default stream, which cannot be captured. Call it before warming up, since
    /// libraries keep their workspaces by stream.
    static void prepare(int device);

    /// `work` only records its kernels; its results are valid after replay().
    explicit CudaGraph(const std::function<void()>& work);
    ~CudaGraph();

    void replay();

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace fusescope::optimizer
