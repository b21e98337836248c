#include "capture/doctor.h"

#include "capture/interface/capture.h"
#include "capture/local/worker.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

namespace fusescope::capture {
namespace {

std::pair<WorkerProgram, nlohmann::json> askWorker() {
    findWorker(); // A Worker would build a missing one, which takes minutes that nobody asked for here.
    const CaptureCallbacks quiet{.printed = [](std::string_view) {}};
    run::Request request{.timeoutSeconds = 120};
    request.settings.device = "cpu"; // Otherwise the virtual GPU would answer in place of this machine's.
    const std::atomic<bool> never = false;
    Worker worker({request, quiet, never});
    return {worker.program(), worker.ask({{"request", "machine"}})};
}

void checkWorker(std::vector<CheckedPart>& parts) try {
    if (workerAwaitsBuild()) {
        const TorchPackage torch = findTorch();
        parts.push_back({"PyTorch", concat(torch.version, " in ", torch.folder.string())});
        parts.push_back(
            {"Capture", "not yet built for this PyTorch",
             "torch.compile needs no build. The first capture of TorchScript makes one in a few minutes, as "
             "does `fusescope build-capture`. After that, this list shows the GPU and CUDA too."});
        return;
    }
    const auto answer = askWorker();
    const nlohmann::json& machine = answer.second;
    parts.push_back(
        {"PyTorch", concat(machine.value("torch", ""), " in ", answer.first.torch.folder.string())});
    parts.push_back({"Capture", answer.first.path});
    const auto add = [&](const char* name, const char* key, const char* consequence) {
        const std::string found = machine.value(key, "");
        parts.push_back({name, found.empty() ? "none" : found, found.empty() ? consequence : ""});
    };
    add("CUDA", "cuda",
        "This PyTorch is for the CPU only, so preview shows groups and guards but no CUDA source.");
    add("Driver", "driver", "PyTorch reaches a GPU only through NVIDIA's driver.");
    add("GPU", "gpu", "");
    if (const std::string why = machine.value("no_gpu", ""); !why.empty())
        parts.back().consequence = concat("--device cuda cannot work: ", why,
                                          ". Models run in preview, and --remote reaches a GPU elsewhere.");
    add("CUPTI", "cupti", "--device cuda cannot time kernels. A CUDA build of PyTorch brings it.");
    add("NVRTC", "nvrtc", "Groups have no PTX or register counts.");
    add("C++", "compiler",
        "TorchScript's preview runs on the CPU, and counts no launches. On a PyTorch that Fusescope was not "
        "built with, there is no virtual GPU at all. Install g++.");
} catch (const std::exception& error) {
    parts.push_back(
        {"PyTorch", error.what(),
         "Sessions, bundles, traces and IR text open, and --remote captures. Models do not open here."});
}

} // namespace

std::string whyCaptureFails() try {
    askWorker();
    return {};
} catch (const std::runtime_error& error) {
    return error.what();
}

std::vector<CheckedPart> checkUp() {
    std::vector<CheckedPart> parts{{"Fusescope", concat(version(), " in ", programFolder().string())}};
    if (std::filesystem::exists(programFolder() / "fusescope-gui"))
        parts.push_back({"Window", "installed"});
    else
        parts.push_back({"Window", "not in this build",
                         "Copy sessions to a machine that has it, or export them as html."});
    parts.push_back({"Examples", formatCount(std::ssize(bundledExamples()))});
    checkWorker(parts);
    return parts;
}

} // namespace fusescope::capture
