#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <nlohmann/json.hpp>

namespace fusescope::run {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, path, entry)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StrategyStep, dynamic, depth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, target, method, device, executor, strategy, profiledRuns,
                                   backward, recordOps, seed, libraries, architecture, gpu, noValues, variant,
                                   frontend, mode, dynamic, backend, fullGraph, config, whyNotGpu)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mismatch, call, gradient, value, stage, group, difference, pass, differing,
                                   elements)
} // namespace fusescope::run

/// The launcher and a worker, `fusescope-capture` or python/fusescope/worker.py, exchange one JSON object a
/// line. The worker exits when its standard input ends.
///
///     "request"  Its other keys                                     The reply
///     open       "role", "settings", "output", "verifies", and a    {}, with the model loaded
///                PythonRecipe's "compiler", "needs_gpu", "recipe"
///     describe                                                      {"inputs":SPEC,"reason":TEXT}
///     check      "inputs"                                           {}, having run nothing
///     call       "inputs", "most", "in_full_every"                  {"settled","duration_ns","made"}
///     finish                                                        {}, with the record complete
///     verify     "calls", "skip", "unoptimized", "expected",        A verdict
///                "save_to"
///     error      "calls"                                            A verdict
///     time       "inputs", "calls", "settled", "counted"            {"times_ns":[N...]}
///
/// The role is "record", "check", "time" or "convert". Only the first keeps a record, at "output": a session
/// file for TorchScript, and a folder with a log for Python. A verdict has "mismatches", "warnings", the
/// count of calls "proven", the "ways" in which kernels ran, and the "largest_error", which is null for
/// infinity. A worker that has a record puts mismatches and warnings there instead.
///
/// Three requests need what only one worker has. Python's takes `convert`, with "inputs", "to" and "check",
/// and gives a verdict in which each mismatch has a "frame" and a "spec". LibTorch's takes `recheck` after
/// `finish`, and gives the count of calls "proven". It also takes `machine`, with no model open, and gives
/// the texts "torch", "cuda", "driver", "gpu", "no_gpu", "cupti", "nvrtc" and "compiler".
///
/// On standard output each request gets any number of {"progress":TEXT}, then {"reply":{...}} or
/// {"error":TEXT,"kind":"user"|"model"|"needs-cpu"|"too-large"}. After a model's error the record already
/// tells of it, and `finish` follows. On a fatal signal or SIGTERM the worker may first write
/// {"running_node":ID}. Python's worker says {"graph":STAGE} once its log has the first graph of that stage.
namespace fusescope::capture::protocol {

/// {"text":SPEC,"arguments":[...]}: as it was typed, which errors point into, and as core/inputs/json.h has
/// it.
nlohmann::json inputsToJson(const std::string& spec);
/// [{"inputs":{...},"count":N}...], with one entry for consecutive calls that have the same inputs.
nlohmann::json callsToJson(const std::vector<std::string>& specs);
std::vector<std::string> callsFromJson(const nlohmann::json& json);

/// Throws UserError for a request that toLine() would change.
void requireValidText(const nlohmann::json& message);
/// Ends with a line break. Bytes that are not UTF-8 are replaced.
std::string toLine(const nlohmann::json& message);

} // namespace fusescope::capture::protocol
