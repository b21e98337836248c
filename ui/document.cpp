#include "ui/document.h"

namespace fusescope::ui {

using profiler::Device;

Document::Document(std::shared_ptr<const sessions::Session> shared, std::size_t position, QString path)
    : session_(std::move(shared)), position_(position), path_(std::move(path)) {}

DocumentPtr Document::create(std::vector<profiler::Run> runs, QString path) {
    auto shared = std::make_shared<const sessions::Session>(sessions::Session{std::move(runs)});
    return DocumentPtr(new Document(std::move(shared), 0, std::move(path)));
}

DocumentPtr Document::create(profiler::Run run) {
    std::vector<profiler::Run> runs;
    runs.push_back(std::move(run));
    return create(std::move(runs));
}

DocumentPtr Document::withRun(std::size_t position) const {
    return DocumentPtr(new Document(session_, position, path_));
}

Document::Slot& Document::slot(std::type_index type) const {
    const std::scoped_lock lock(mutex_);
    return indexes_[type];
}

QString Document::environment(const std::string& key) const {
    const auto found = run().environment.find(key);
    return found == run().environment.end() ? QString() : QString::fromStdString(found->second);
}

QString Document::timesLabel() const {
    if (trace().calls.empty() && trace().events.empty())
        return run().failedNode ? "No call finished: no times" : "Not run: no times";
    if (run().gpuMeasured) {
        const QString gpu = environment("gpu");
        return gpu.isEmpty() ? "GPU times" : "GPU times: " + gpu;
    }
    return run().device == Device::Preview ? "CPU times (preview)" : "CPU times";
}

QString Document::timesExplanation() const {
    if (trace().calls.empty() && trace().events.empty())
        return "No call has finished, so nothing was measured.";
    if (run().device == Device::Preview)
        return "Groups, guards and CUDA source are the GPU's plan, but the model ran on the CPU with each "
               "group op by op. Every time shown is a CPU time, and says nothing of what fusion gains.";
    if (run().device == Device::Cpu)
        return "The model ran on the CPU with the CPU's plan. PyTorch's stock builds fuse nothing there; "
               "choose the preview device to see the GPU's plan.";
    if (run().device == Device::Imported)
        return "These times were measured by the profiler that wrote the trace.";
    return run().gpuMeasured ? "Kernels, copies and memsets were timed on the GPU by CUPTI; nodes and ops "
                               "on the host."
                             : "The model ran on a GPU, but only the host's times were recorded.";
}

} // namespace fusescope::ui
