#include "sessions/protocol.h"

#include "core/inputs/strategy.h"

#include <nlohmann/json.hpp>

namespace fusescope::sessions::protocol {
namespace {

using Json = nlohmann::json;

template <class Settings, class Visit>
void forEachSetting(Settings& settings, Visit visit) {
    visit("model", settings.model);
    visit("method", settings.method);
    visit("device", settings.device);
    visit("executor", settings.executor);
    visit("profiled_runs", settings.profiledRuns);
    visit("backward", settings.backward);
    visit("record_ops", settings.recordOps);
    visit("seed", settings.seed);
    visit("libraries", settings.libraries);
    visit("architecture", settings.architecture);
    visit("variant", settings.variant);
    visit("why_not_gpu", settings.whyNotGpu);
}

template <class Mismatch, class Visit>
void forEachField(Mismatch& mismatch, Visit visit) {
    visit("call", mismatch.call);
    visit("gradient", mismatch.gradient);
    visit("value", mismatch.value);
    visit("stage", mismatch.stage);
    visit("group", mismatch.group);
    visit("difference", mismatch.difference);
}

} // namespace

Json toJson(const profiler::Mismatch& mismatch) {
    Json json;
    forEachField(mismatch, [&](const char* key, const auto& value) { json[key] = value; });
    return json;
}

profiler::Mismatch mismatchFromJson(const Json& json) {
    profiler::Mismatch mismatch;
    forEachField(mismatch, [&](const char* key, auto& value) { json.at(key).get_to(value); });
    return mismatch;
}

Json toJson(const inputs::CaptureSettings& settings) {
    Json json;
    forEachSetting(settings, [&](const char* key, const auto& value) { json[key] = value; });
    if (!settings.strategy.empty())
        json["strategy"] = inputs::printStrategy(settings.strategy);
    return json;
}

inputs::CaptureSettings settingsFromJson(const Json& json) {
    inputs::CaptureSettings settings;
    forEachSetting(settings, [&](const char* key, auto& value) {
        if (json.contains(key))
            json[key].get_to(value);
    });
    if (json.contains("strategy"))
        settings.strategy = inputs::parseStrategy(json["strategy"].get<std::string>());
    return settings;
}

std::string toLine(const Json& message) {
    return message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace fusescope::sessions::protocol
