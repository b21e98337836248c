#include "capture/protocol/protocol.h"

#include "core/run/options.h"
#include "core/support/error.h"

#include <nlohmann/json.hpp>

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

Json toJson(const run::Request& request) {
    const run::Settings& settings = request.settings;
    Json json{{"model", settings.target.path},
              {"entry", settings.target.entry},
              {"variant", settings.variant},
              {"why_not_gpu", settings.whyNotGpu}};
    for (const run::Option& option : run::captureOptions())
        if (const run::Option::Values values = option.get(request);
            !values.empty() && option.flag != "--apply")
            json[option.flag] = values;
    return json;
}

run::Request requestFromJson(const Json& json) {
    run::Request request{.settings = {.target = {json.at("model"), json.at("entry")},
                                      .variant = json.at("variant"),
                                      .whyNotGpu = json.at("why_not_gpu")}};
    for (const run::Option& option : run::captureOptions())
        if (json.contains(option.flag))
            option.set(request, json[option.flag]);
    return request;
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
