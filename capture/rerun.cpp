#include "capture/rerun.h"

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
    if (const std::string traffic = fact(run, "traffic"); !traffic.empty()) {
        const std::vector<std::string_view> specs = split(traffic, '\n');
        request.inputs.assign(specs.begin(), specs.end());
        request.runs = run.trace.calls.size() / static_cast<int>(specs.size());
    } else if (counts.size() > 1 && std::ranges::count(counts, counts.front()) == std::ssize(counts)) {
        request.runs = counts.front();
    }
}

} // namespace

std::optional<run::Request> requestOf(const run::Run& run) try {
    if (run.origin != run::Origin::Capture || fact(run, "model_path").empty() || !run.setup.variant.empty())
        return std::nullopt;
    run::Request request{.settings = {.target = {fact(run, "model_path"), fact(run, "model_entry")},
                                      .backward = run.setup.backward,
                                      .recordOps = !run.setup.nodesOnly,
                                      .fullGraph = fact(run, "fullgraph") == "true"}};
    for (const auto& [key, flag] : {std::pair("strategy", "--strategy"),
                                    {"profiled_runs", "--profiled-runs"},
                                    {"executor", "--executor"},
                                    {"seed", "--seed"},
                                    {"virtual_gpu", "--gpu"},
                                    {"backend", "--backend"},
                                    {"mode", "--mode"},
                                    {"dynamic", "--dynamic"},
                                    {"variant", "--apply"},
                                    {"converted_by", "--frontend"}})
        if (!fact(run, key).empty())
            run::captureOption(flag).set(request, {fact(run, key)});
    request.settings.noValues = fact(run, "values") == "none";
    request.settings.method = fact(run, "method") == "forward" ? "" : fact(run, "method");
    request.settings.device = run.device == run::Device::Cuda ? "auto" : nameOf(run.device);
    const std::string libraries = fact(run, "libraries");
    for (const std::string_view library : split(libraries, ':'))
        if (!library.empty())
            request.settings.libraries.emplace_back(library);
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
