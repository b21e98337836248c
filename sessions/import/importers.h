#pragma once

#include "sessions/import/import.h"

/// One for each format. Their UserErrors are clauses, which importTraces() puts after the file's name.
namespace fusescope::sessions {

profiler::Run importPytorchTrace(const std::filesystem::path& file, const ImportProgress& progress);
profiler::Run importNsightExport(const std::filesystem::path& file, const ImportProgress& progress);
profiler::Run importIrText(const std::filesystem::path& file, const ImportProgress& progress);
profiler::Run runOfText(std::string text, const ImportProgress& progress,
                        const std::string& name = "Pasted IR");

[[noreturn]] void refuseTraceSize(const char* verb, double bytes);

} // namespace fusescope::sessions
