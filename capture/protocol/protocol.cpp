#include "capture/protocol/protocol.h"

#include "core/inputs/json.h"
#include "core/support/error.h"

#include <nlohmann/json.hpp>

namespace fusescope::run {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StrategyStep, dynamic, depth)
}

namespace fusescope::capture::protocol {
namespace {

using Json = nlohmann::json;

template <class Mismatch, class Visit>
void forEachField(Mismatch& mismatch, Visit visit) {
    visit("call", mismatch.call);
    visit("gradient", mismatch.gradient);
    visit("value", mismatch.value);
    visit("stage", mismatch.stage);
    visit("group", mismatch.group);
    visit("difference", mismatch.difference);
    visit("pass", mismatch.pass);
}

template <class Settings, class Visit>
void forEachSetting(Settings& settings, Visit visit) {
    visit("model", settings.target.path);
    visit("entry", settings.target.entry);
    visit("method", settings.method);
    visit("device", settings.device);
    visit("executor", settings.executor);
    visit("strategy", settings.strategy);
    visit("profiled_runs", settings.profiledRuns);
    visit("backward", settings.backward);
    visit("record_ops", settings.recordOps);
    visit("seed", settings.seed);
    visit("libraries", settings.libraries);
    visit("architecture", settings.architecture);
    visit("gpu", settings.gpu);
    visit("no_values", settings.noValues);
    visit("variant", settings.variant);
    visit("frontend", settings.frontend);
    visit("mode", settings.mode);
    visit("dynamic", settings.dynamic);
    visit("backend", settings.backend);
    visit("fullgraph", settings.fullGraph);
    visit("why_not_gpu", settings.whyNotGpu);
}

} // namespace

Json toJson(const run::Mismatch& mismatch) {
    Json json;
    forEachField(mismatch, [&](const char* key, const auto& value) { json[key] = value; });
    return json;
}

run::Mismatch mismatchFromJson(const Json& json) {
    run::Mismatch mismatch;
    forEachField(mismatch, [&](const char* key, auto& value) { json.at(key).get_to(value); });
    return mismatch;
}

Json toJson(const run::Settings& settings) {
    Json json;
    forEachSetting(settings, [&](const char* key, const auto& value) { json[key] = value; });
    return json;
}

run::Settings settingsFromJson(const Json& json) {
    run::Settings settings;
    forEachSetting(settings, [&](const char* key, auto& value) { json.at(key).get_to(value); });
    return settings;
}

Json inputsToJson(const std::string& spec) {
    return {{"text", spec}, {"arguments", Json::parse(inputs::toJson(inputs::parse(spec)))}};
}

Json callsToJson(const std::vector<std::string>& specs) {
    Json json = Json::array();
    for (auto first = specs.begin(), end = first; first != specs.end(); first = end) {
        end = std::find_if(first, specs.end(), [&](const std::string& each) { return each != *first; });
        json.push_back({{"inputs", inputsToJson(*first)}, {"count", end - first}});
    }
    return json;
}

std::vector<std::string> callsFromJson(const Json& json) {
    std::vector<std::string> specs;
    for (const Json& each : json)
        specs.insert(specs.end(), each.at("count").get<std::size_t>(), each.at("inputs").at("text"));
    return specs;
}

void requireValidText(const Json& message) {
    if (Json::parse(toLine(message)) != message)
        throw UserError(
            "A path or an input spec is not valid UTF-8. Rename the file, or type the spec again.");
}

std::string toLine(const Json& message) {
    return message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace fusescope::capture::protocol
