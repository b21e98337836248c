#include "capture/remote/request.h"

#include "core/inputs/spec.h"
#include "core/inputs/traffic.h"
#include "core/run/options.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "sessions/session.h"

#include <nlohmann/json.hpp>

namespace fusescope::capture::remote {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// Returns whether it changed anything.
bool renameFiles(inputs::Spec& spec, const Rename& rename) {
    bool changed = false;
    if (spec.kind == inputs::Spec::Kind::File) {
        const std::string renamed = rename(spec.text);
        changed = std::exchange(spec.text, renamed) != renamed;
    }
    for (inputs::Spec& item : spec.items)
        changed = renameFiles(item, rename) || changed;
    return changed;
}

} // namespace

std::string dialect() {
    return concat(version(), " (session format ", sessions::formatVersion, ')');
}

Json toJson(run::Request request) {
    if (request.remote.empty())
        request.launcher.clear();
    request.remote.clear();
    request.remoteFusescope.clear();
    Json json{{"model", request.settings.target.path}, {"entry", request.settings.target.entry}};
    for (const run::Option& option : run::captureOptions())
        json[option.flag] = option.get(request);
    return json;
}

run::Request requestFromJson(const Json& json) {
    run::Request request{.settings = {.target = {json.at("model"), json.at("entry")}}};
    for (const run::Option& option : run::captureOptions())
        option.set(request, json.at(option.flag));
    return request;
}

std::string renameInSpec(const std::string& spec, const Rename& rename) try {
    std::vector<inputs::Argument> arguments = inputs::parse(spec);
    bool changed = false;
    for (inputs::Argument& argument : arguments)
        changed = renameFiles(argument.value, rename) || changed;
    if (changed && inputs::Traffic(spec).varies())
        throw UserError(
            "Sizes that vary cannot go with a file of inputs to another machine. Leave out one of them.");
    return changed ? inputs::print(arguments) : spec;
} catch (const inputs::SpecError&) {
    return spec;
}

void renameInputs(run::Request& request, const Rename& rename) {
    if (!request.settings.target.isModule())
        request.settings.target.path = rename(request.settings.target.path);
    for (std::string& library : request.settings.libraries)
        library = rename(library);
    if (!request.expect.empty())
        request.expect = rename(request.expect);
    for (std::string& spec : request.inputs)
        spec = renameInSpec(spec, rename);
}

std::vector<fs::path> filesAt(const fs::path& path) {
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored))
        return {path};
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored))
        if (entry.is_regular_file(ignored))
            files.push_back(entry.path());
    std::ranges::sort(files);
    return files;
}

std::string stampOf(const fs::path& path) {
    std::error_code ignored;
    std::string stamp = fs::is_directory(path, ignored) ? "folder " : "";
    for (const fs::path& file : filesAt(path))
        stamp += concat(fs::file_size(file, ignored), '@',
                        fs::last_write_time(file, ignored).time_since_epoch().count(), ' ');
    return stamp;
}

std::string plainName(const std::string& name) {
    if (name.empty() || name == "." || name == ".." ||
        name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
        throw UserError(
            concat("The other Fusescope sent a file called '", name, "', which is not a plain name."));
    return name;
}

} // namespace fusescope::capture::remote
