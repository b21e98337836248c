#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <nlohmann/json_fwd.hpp>

/// The launcher and its worker exchange one JSON object a line.
///
///     On the worker's standard input                         Its reply
///     {"request":"open","settings":{...},"output":PATH}      {}, with the saved graph committed
///     {"request":"describe"}                                 {"inputs":SPEC,"reason":TEXT}
///     {"request":"check","inputs":SPEC}                      {}, having run nothing
///     {"request":"call","inputs":SPEC,"most":N,"in_full_every":N} {"settled":BOOL,"duration_ns":N,"made":N}
///     {"request":"finish"}                                   {}, and it exits
///
/// That is the "record" role. `open` may name another "role", whose worker writes no file:
///
///     check  {"request":"verify","calls":[SPEC...],"skip":[CALL...],"unoptimized":BOOL,
///             "expected":PATH,"save_to":PATH}
///                                                            {"mismatches":[...],"warnings":[TEXT...],
///                                                             "proven":CALLS,"compiled":GROUPS,"evaluated":GROUPS}
///     check  {"request":"error","calls":[SPEC...]}           {"largest_error":X,"mismatches":[...]}
///     time   {"request":"time","inputs":SPEC,"calls":N,"settled":BOOL,"counted":BOOL}    {"times_ns":[N...]}
///
/// python/fusescope/worker.py takes the same requests for torch.compile, and writes a log into the folder
/// that "output" names. Each spec comes with "python", an expression that makes it. In the "record" role it
/// also takes:
///
///     {"request":"assemble"}                                 {}, with Triton's stages in the log
///     {"request":"verify","calls":[{"number":N,"python":EXPRESSION}...],"unoptimized":BOOL,
///      "expected":PATH,"save_to":PATH}                       {"proven":CALLS,"how":TEXT}, and the rest in
///      the log
///     {"request":"error","inputs":SPEC}                      {"largest_error":X}
///     {"request":"convert","how":"script"|"trace","inputs":SPEC,"to":PATH,"check":[EXPRESSION...]}
///                                                            {"mismatches":[...],"warnings":[TEXT...]},
///                                                            each mismatch with a "frame" and a "spec"
///
/// With no model open, {"request":"machine"} gives the texts "torch", "cuda", "driver", "gpu", "no_gpu",
/// "cupti", "nvrtc" and "compiler". What the machine lacks is empty or left out.
///
/// On standard output each request gets any number of {"progress":TEXT}, then {"reply":{...}} or
/// {"error":TEXT,"kind":"user"|"model"|"needs-cpu"}. After a model's error the session already tells of it,
/// and `finish` follows. On a fatal signal or SIGTERM the worker first writes {"running_node":ID}.
namespace fusescope::capture::protocol {

/// The target, and the values of each option that is not at its default, under its flag. It has no output.
nlohmann::json toJson(const run::Request& request);
run::Request requestFromJson(const nlohmann::json& json);

nlohmann::json toJson(const run::Mismatch& mismatch);
run::Mismatch mismatchFromJson(const nlohmann::json& json);

/// Throws UserError for a request that toLine() would change.
void requireValidText(const nlohmann::json& message);
/// Ends with a line break. Bytes that are not UTF-8 are replaced.
std::string toLine(const nlohmann::json& message);

} // namespace fusescope::capture::protocol
