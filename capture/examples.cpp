#include "capture/interface/capture.h"

#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

#include <fstream>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::vector<Example> readExamples(const fs::path& list) try {
    std::vector<Example> examples;
    for (const Json& entry : Json::parse(std::ifstream(list))) {
        Example example{entry.at("name"), entry.at("title"), entry.at("description")};
        example.request.settings.target.path = list.parent_path() / entry.at("file").get<std::string>();
        example.request.settings.target.entry = entry.value("entry", "");
        entry.at("inputs").get_to(example.request.inputs);
        if (!entry.value("runs", Json()).is_null())
            example.request.runs = entry["runs"].get<int>();
        examples.push_back(std::move(example));
    }
    return examples;
} catch (const Json::exception& error) {
    throw UserError(concat(list.string(), " is damaged: ", error.what()));
}

} // namespace

std::vector<Example> bundledExamples() {
    const fs::path list = installedFile("share/fusescope/examples/examples.json");
    return list.empty() ? std::vector<Example>() : readExamples(list);
}

} // namespace fusescope::capture
