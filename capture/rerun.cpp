#include "capture/interface/capture.h"

#include "core/run/options.h"
#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/zip_archive.h"
#include "importers/bundled_model.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::capture {
namespace {

constexpr std::uint64_t largestBundledModel = 4'000'000'000;

void repeatCalls(const run::Run& run, run::Request& request) {
    std::vector<int> counts;
    for (const run::Call& call : run.trace.calls) {
        if (request.inputs.empty() || request.inputs.back() != call.inputs) {
            request.inputs.push_back(call.inputs);
            counts.push_back(0);
        }
        ++counts.back();
    }
    if (!run.setup.traffic.empty()) {
        request.inputs = run.setup.traffic;
        request.runs = run.trace.calls.size() / static_cast<int>(request.inputs.size());
    } else if (counts.size() > 1 && std::ranges::count(counts, counts.front()) == std::ssize(counts)) {
        request.runs = counts.front();
    }
}

} // namespace

std::optional<run::Request> requestOf(const run::Run& run) try {
    const run::Setup& setup = run.setup;
    if (run.origin != run::Origin::Capture || setup.modelPath.empty() || !setup.variant.empty())
        return std::nullopt;
    run::Request request{.settings = {.target = {setup.modelPath, setup.modelEntry},
                                      .method = setup.method == "forward" ? "" : setup.method,
                                      .device = run.device == run::Device::Cuda ? "auto" : nameOf(run.device),
                                      .executor = setup.bailouts ? "bailout" : "profiling",
                                      .backward = setup.backward,
                                      .recordOps = !setup.nodesOnly,
                                      .seed = static_cast<std::uint64_t>(setup.seed),
                                      .libraries = setup.libraries,
                                      .noValues = setup.noValues,
                                      .fullGraph = setup.fullGraph}};
    // These go through their options, which refuse what a stranger's session might hold in their place.
    for (const auto& [flag, value] :
         {std::pair("--strategy", setup.strategy),
          {"--profiled-runs", setup.profiledRuns != 0 ? concat(setup.profiledRuns) : ""},
          {"--gpu", setup.virtualGpu},
          {"--backend", setup.backend},
          {"--mode", setup.mode},
          {"--dynamic", setup.dynamic},
          {"--apply", setup.applied},
          {"--frontend", setup.convertedBy}})
        if (!value.empty())
            run::captureOption(flag).set(request, {value});
    run::captureOption("--set").set(request, setup.config);
    repeatCalls(run, request);
    return request;
} catch (const UserError&) {
    return std::nullopt;
}

bool findModel(run::Request& request, const run::Run& run, const std::filesystem::path& session,
               const std::filesystem::path& folder) {
    run::Target& target = request.settings.target;
    const std::filesystem::path name = std::filesystem::path(target.path).filename();
    std::error_code ignored;
    if (target.isModule() || std::filesystem::is_regular_file(target.path, ignored))
        return true;
    ZipArchive bundle(session);
    const std::string entry = importers::modelNameInBundle(run);
    if (const auto bytes = bundle.isWhole() && bundle.sizeOf(entry) <= largestBundledModel
                               ? bundle.whole(entry)
                               : std::nullopt) {
        target.path = folder / name;
        return static_cast<bool>(std::ofstream(target.path, std::ios::binary) << *bytes << std::flush);
    }
    target.path = session.parent_path() / name;
    return std::filesystem::is_regular_file(target.path, ignored);
}

} // namespace fusescope::capture
