#include "sessions/remote/request.h"

#include "core/inputs/spec.h"
#include "core/support/text.h"
#include "sessions/installation.h"
#include "sessions/protocol.h"
#include "sessions/session.h"

#include <nlohmann/json.hpp>

namespace fusescope::sessions::remote {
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
    return concat(version(), " (session format ", formatVersion, ')');
}

Json toJson(const CaptureRequest& request) {
    // Naming every field makes a new one a compile error here, rather than an option that is silently lost.
    const auto& [settings, specs, runs, timeout, verify, expect, saveIo, variants, host, launcher, program,
                 output] = request;
    return {{"settings", protocol::toJson(settings)},
            {"inputs", specs},
            {"runs", runs ? Json(*runs) : Json()},
            {"timeout", timeout},
            {"verify", verify ? Json(*verify) : Json()},
            {"expect", expect.string()},
            {"save_io", saveIo.string()},
            {"variants", variants},
            {"launcher", host.empty() ? "" : launcher}};
}

CaptureRequest requestFromJson(const Json& json) {
    return {.settings = protocol::settingsFromJson(json.at("settings")),
            .inputs = json.at("inputs"),
            .runs = json.at("runs").is_null() ? std::nullopt : std::optional(json.at("runs").get<int>()),
            .timeoutSeconds = json.at("timeout"),
            .verify =
                json.at("verify").is_null() ? std::nullopt : std::optional(json.at("verify").get<bool>()),
            .expect = json.at("expect").get<std::string>(),
            .saveIo = json.at("save_io").get<std::string>(),
            .variants = json.at("variants"),
            .launcher = json.at("launcher")};
}

std::string renameInSpec(const std::string& spec, const Rename& rename) try {
    std::vector<inputs::Argument> arguments = inputs::parse(spec);
    bool changed = false;
    for (inputs::Argument& argument : arguments)
        changed = renameFiles(argument.value, rename) || changed;
    return changed ? inputs::print(arguments) : spec;
} catch (const inputs::SpecError&) {
    return spec;
}

void renameInputs(CaptureRequest& request, const Rename& rename) {
    request.settings.model = rename(request.settings.model);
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

} // namespace fusescope::sessions::remote
