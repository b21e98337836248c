#include "capture/local/conversion.h"

#include "capture/local/recording.h"
#include "capture/local/virtual_gpu.h"
#include "capture/local/worker.h"
#include "capture/protocol/protocol.h"
#include "core/inputs/traffic.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace fusescope::capture {
namespace {

/// A trace has no node for a line that only Python ran, so its file may be new to the program too.
ir::LocationId addFrame(ir::Program& program, const nlohmann::json& frame) {
    const ir::Source source{ir::SourceKind::Disk, frame.at("path"), 1, frame.at("text")};
    const auto known = std::ranges::find(program.sources, source);
    return program.locations.add({.source = known == program.sources.end()
                                                ? program.sources.add(source)
                                                : static_cast<Id>(known - program.sources.begin()) + 1,
                                  .line = frame.at("line"),
                                  .function = frame.at("function")});
}

} // namespace

Conversion::Conversion(Job& job, std::string how, bool check)
    : model_(job.request.settings.target), how_(std::move(how)) {
    const std::filesystem::path model = job.scratch / "model.pt";
    Job python = job;
    python.request.settings.frontend = "compile";
    python.request.settings.variant = how_;
    // The weights are saved, so they need their values.
    if (python.request.settings.noValues = false; virtualGpuFor(python.request.settings, findTorch()))
        python.request.settings.device = "cpu";
    try {
        Worker worker(python);
        worker.open("convert");
        job.request.inputs = chooseInputs(python, worker);
        if (job.request.inputs.empty() && how_ == "trace")
            throw UserError("--frontend trace needs --inputs to trace with.");
        nlohmann::json checked = nlohmann::json::array();
        for (const std::string& spec : job.request.inputs) {
            const inputs::Traffic traffic(spec);
            specs_.push_back(traffic.varies() ? traffic.draw(job.request.settings.seed, 0) : spec);
            if (check && !job.request.settings.noValues)
                checked.push_back(protocol::inputsToJson(specs_.back()));
        }
        reply_ = worker.ask({{"request", "convert"},
                             {"to", model},
                             {"inputs", protocol::inputsToJson(specs_.empty() ? "" : specs_.front())},
                             {"check", checked}});
    } catch (const CaptureEnded& ended) {
        throw UserError(concat(model_.text(), " could not be loaded. ", ended.what()));
    }
    job.request.settings.frontend.clear();
    job.request.settings.target = {model};
}

void Conversion::describe(run::Run& run) const {
    nameAfter(model_, run);
    run.setup.convertedBy = how_;
    for (const nlohmann::json& warning : reply_.at("warnings"))
        run.warnings.add(warning.get<std::string>());
    const Table<run::Call>& calls = run.trace.calls;
    for (const nlohmann::json& found : calls.empty() ? nlohmann::json::array() : reply_.at("mismatches")) {
        run::Mismatch mismatch = found;
        const auto call = std::ranges::find(calls, specs_.at(found.at("spec")), &run::Call::inputs);
        mismatch.call = call == calls.end() ? 1 : static_cast<Id>(call - calls.begin()) + 1;
        mismatch.location = found.at("frame").is_null() ? 0 : addFrame(run.program, found["frame"]);
        run.mismatches.add(std::move(mismatch));
    }
}

} // namespace fusescope::capture
