#include "capture/protocol/protocol.h"

#include "core/inputs/json.h"
#include "core/support/error.h"

namespace fusescope::capture::protocol {

using Json = nlohmann::json;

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
