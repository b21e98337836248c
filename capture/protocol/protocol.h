#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <nlohmann/json_fwd.hpp>

/// The launcher and a worker, `fusescope-capture` or python/fusescope/worker.py, exchange one JSON object a
/// line. The worker exits when its standard input ends.
///
///     "request"  Its other keys                                       The reply
///     open       "role", "settings", "output", "verifies",            {}, with the model loaded
///                "compiler", "needs_gpu", "recipe" (a PythonRecipe)
///     describe                                                        {"inputs":SPEC,"reason":TEXT}
///     check      "inputs"                                             {}, having run nothing
///     call       "inputs", "most", "in_full_every"                    {"settled","duration_ns","made"}
///     finish                                                          {}, with the record complete
///     verify     "calls", "skip", "unoptimized", "expected", "save_to"  A verdict
///     error      "calls"                                              A verdict
///     time       "inputs", "calls", "settled", "counted"              {"times_ns":[N...]}
///
/// The role is "record", "check", "time" or "convert". Only the first keeps a record, at "output": a session
/// file for TorchScript, and a folder with a log for Python. A verdict has "mismatches", "warnings", the
/// count of calls "proven", the "ways" in which kernels ran, and the "largest_error", which is null for
/// infinity. A worker that has a record puts mismatches and warnings there instead.
///
/// Two requests need what only one worker has:
///
///     convert    "inputs", "to", "check"           Python. A verdict, each mismatch with a "frame" and a
///     "spec" machine                                      LibTorch, with no model open. The texts "torch",
///     "cuda",
///                                                  "driver", "gpu", "no_gpu", "cupti", "nvrtc" and
///                                                  "compiler"
///
/// On standard output each request gets any number of {"progress":TEXT}, then {"reply":{...}} or
/// {"error":TEXT,"kind":"user"|"model"|"needs-cpu"|"too-large"}. After a model's error the record already
/// tells of it, and `finish` follows. On a fatal signal or SIGTERM the worker may first write
/// {"running_node":ID}.
namespace fusescope::capture::protocol {

nlohmann::json toJson(const run::Settings& settings);
run::Settings settingsFromJson(const nlohmann::json& json);

/// {"text":SPEC,"arguments":[...]}: as it was typed, which errors point into, and as core/inputs/json.h has
/// it.
nlohmann::json inputsToJson(const std::string& spec);
/// [{"inputs":{...},"count":N}...], with one entry for consecutive calls that have the same inputs.
nlohmann::json callsToJson(const std::vector<std::string>& specs);
std::vector<std::string> callsFromJson(const nlohmann::json& json);

nlohmann::json toJson(const run::Mismatch& mismatch);
run::Mismatch mismatchFromJson(const nlohmann::json& json);

/// Throws UserError for a request that toLine() would change.
void requireValidText(const nlohmann::json& message);
/// Ends with a line break. Bytes that are not UTF-8 are replaced.
std::string toLine(const nlohmann::json& message);

} // namespace fusescope::capture::protocol
