#pragma once

#include "core/inputs/capture_settings.h"
#include "core/profiler/run.h"

#include <nlohmann/json_fwd.hpp>

/// The launcher and its worker exchange one JSON object a line.
///
///     On the worker's standard input                         Its reply
///     {"request":"open","settings":{...},"output":PATH}      {}, with the saved graph committed
///     {"request":"describe"}                                 {"inputs":SPEC,"reason":TEXT}
///     {"request":"check","inputs":SPEC}                      {}, having run nothing
///     {"request":"call","inputs":SPEC}                       {"settled":BOOL,"duration_ns":N}
///     {"request":"finish"}                                   {}, and it exits
///
/// That is the "record" role. `open` may name another "role", whose worker writes no file:
///
///     check  {"request":"verify","calls":[SPEC...],"skip":[CALL...],"unoptimized":BOOL,
///             "expected":PATH,"save_to":PATH}
///                                                            {"mismatches":[...],"warnings":[TEXT...],
///                                                             "compiled":GROUPS,"evaluated":GROUPS}
///     check  {"request":"error","calls":[SPEC...]}           {"largest_error":X,"mismatches":[...]}
///     time   {"request":"time","inputs":SPEC,"calls":N,"settled":BOOL}    {"times_ns":[N...]}
///
/// With no model open, {"request":"machine"} gives the texts "torch", "cuda", "driver", "gpu", "no_gpu",
/// "cupti", "nvrtc" and "compiler". What the machine lacks is empty or left out.
///
/// On standard output each request gets any number of {"progress":TEXT}, then {"reply":{...}} or
/// {"error":TEXT,"kind":"user"|"model"|"needs-cpu"}. After a model's error the session already tells of it,
/// and `finish` follows. On a fatal signal or SIGTERM the worker first writes {"running_node":ID}.
namespace fusescope::sessions::protocol {

nlohmann::json toJson(const inputs::CaptureSettings& settings);
/// Missing keys keep their defaults.
inputs::CaptureSettings settingsFromJson(const nlohmann::json& json);

nlohmann::json toJson(const profiler::Mismatch& mismatch);
profiler::Mismatch mismatchFromJson(const nlohmann::json& json);

/// Ends with a line break. Bytes that are not UTF-8 are replaced.
std::string toLine(const nlohmann::json& message);

} // namespace fusescope::sessions::protocol
