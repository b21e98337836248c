#pragma once

#include "capture/protocol/job.h"

#include <nlohmann/json_fwd.hpp>

/// A request, and the files that it names, on their way to another machine.
namespace fusescope::capture::remote {

/// Both sides must say the same.
std::string dialect();

/// The target, and each option's values under its flag, so that the receiver checks them as if typed. It has
/// neither the output nor the step that the receiver has already been reached by.
nlohmann::json toJson(run::Request request);
run::Request requestFromJson(const nlohmann::json& json);

using Rename = std::function<std::string(const std::string& path)>;
/// Passes each path that the capture reads through `rename`, those inside input specs too.
void renameInputs(run::Request& request, const Rename& rename);
/// A spec that names no renamed file, or does not parse, stays as it was typed.
std::string renameInSpec(const std::string& spec, const Rename& rename);

/// The file itself, or the files directly in a folder. None if there is no such path.
std::vector<std::filesystem::path> filesAt(const std::filesystem::path& path);
/// Their sizes and times: equal on two machines that share a file system. Empty if there is no such path.
std::string stampOf(const std::filesystem::path& path);
/// A name that the other side gave, for use inside a folder of this side's. Throws UserError.
std::string plainName(const std::string& name);

} // namespace fusescope::capture::remote
