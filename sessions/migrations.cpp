#include "sessions/migrations.h"

#include "core/support/text.h"
#include "core/support/whole_number.h"

namespace fusescope::sessions::format {

namespace {

void migrateFormat1(run::Run& run) {
    // Format 2 added columns, which read as empty. Those of `runs` were entries of the environment, or
    // implied.
    using run::Origin;
    run.origin = run.device != run::Device::Imported ? Origin::Capture
                 : fact(run, "source") == "JIT log"  ? Origin::Log
                 : run.program.passes.empty()        ? Origin::Trace
                                                     : Origin::Text;
    run.frontend = run.origin == Origin::Trace ? run::Frontend::None : run::Frontend::TorchScript;
    run.setup.variant = fact(run, "variant");
    run.setup.backward = fact(run, "backward") == "true";
    run.setup.gradMode = run.environment.contains("grad_mode");
    run.setup.nodesOnly = fact(run, "recorded") == "nodes";
    run.setup.bailouts = fact(run, "executor") == "bailout";
    run.setup.traced = fact(run, "traced") == "true";
    run.setup.tracedBatch = wholeNumber(fact(run, "traced_batch")).value_or(0);
    run.startupNs = wholeNumber(fact(run, "startup_ns")).value_or(0);
    run.workingVariant = fact(run, "raises_unless");
    run.redacted = run.environment.contains("redacted");
}

std::vector<std::string> listInEnvironment(const run::Run& run, const char* key, char between) {
    const std::string text = fact(run, key);
    std::vector<std::string> items;
    for (const std::string_view item : split(text, between))
        if (!item.empty())
            items.emplace_back(item);
    return items;
}

/// "Outputs of 4 calls against eager PyTorch, with ..."
void addCheckInEnvironment(run::Run& run, const char* key, run::Check::Against against) {
    constexpr std::string_view between = " against ";
    const std::string text = fact(run, key);
    const std::size_t at = std::min(text.find(between), text.size());
    const std::size_t how =
        std::min(text.find(against == run::Check::Against::File ? ", with " : ", ", at), text.size());
    const std::size_t file = std::min(at + between.size(), how);
    run::Check check{against, text.substr(0, at),
                     against == run::Check::Against::File ? text.substr(file, how - file) : ""};
    if (const std::string rest = text.substr(std::min(how + 2, text.size())); rest.starts_with("with "))
        check.ways = {rest.substr(rest.find(' ') + 1)};
    else if (!rest.empty())
        check.compared += concat(" (", rest, ')');
    if (!text.empty())
        run.checks.add(std::move(check));
}

/// Earlier files have these only as entries of the environment.
void readSetupFromEnvironment(run::Run& run) {
    using Against = run::Check::Against;
    run::Setup& setup = run.setup;
    for (const auto& [key, field] : {std::pair("torch", &setup.torch),
                                     {"python", &setup.python},
                                     {"model_path", &setup.modelPath},
                                     {"model_entry", &setup.modelEntry},
                                     {"model_hash", &setup.modelHash},
                                     {"method", &setup.method},
                                     {"variant", &setup.applied},
                                     {"converted_by", &setup.convertedBy},
                                     {"strategy", &setup.strategy},
                                     {"backend", &setup.backend},
                                     {"mode", &setup.mode},
                                     {"dynamic", &setup.dynamic},
                                     {"compiler", &setup.compiler},
                                     {"virtual_gpu", &setup.virtualGpu}})
        *field = fact(run, key);
    const auto count = [&](const char* key, int otherwise) {
        return static_cast<int>(
            std::clamp<std::int64_t>(wholeNumber(fact(run, key)).value_or(otherwise), -1, INT32_MAX));
    };
    run.rank = count("rank", -1);
    run.clockStartNs = wholeNumber(fact(run, "start_ns")).value_or(0);
    setup.libraries = listInEnvironment(run, "libraries", ':');
    setup.traffic = listInEnvironment(run, "traffic", '\n');
    setup.seed = static_cast<std::int64_t>(std::strtoull(fact(run, "seed").c_str(), nullptr, 10));
    setup.profiledRuns = count("profiled_runs", 0);
    setup.fullGraph = fact(run, "fullgraph") == "true";
    setup.noValues = fact(run, "values") == "none";
    setup.asksToVerify = run.environment.contains("verify");
    addCheckInEnvironment(run, "verified",
                          run.frontend == run::Frontend::TorchScript ? Against::Unoptimized : Against::Eager);
    addCheckInEnvironment(run, "expected", Against::File);
}

} // namespace

void migrate(run::Run& run, int version, bool hasSetup) {
    if (version < 2)
        migrateFormat1(run);
    if (!hasSetup)
        readSetupFromEnvironment(run);
}

} // namespace fusescope::sessions::format
