#pragma once

#include "importers/import.h"
#include "importers/spool.h"

/// One for each format. Their UserErrors are clauses, which importTraces() puts after the file's name.
namespace fusescope::importers {

StreamedRun importPytorchTrace(const std::filesystem::path& file, const ImportProgress& progress);
StreamedRun importNsightExport(const std::filesystem::path& file, const ImportProgress& progress);
run::Run importMemorySnapshot(const std::filesystem::path& file, const ImportProgress& progress);
run::Run importFlightDump(const std::filesystem::path& file);
run::Run importIrText(const std::filesystem::path& file, const ImportProgress& progress);
run::Run runOfText(std::string text, const ImportProgress& progress, const std::string& name = "Pasted IR");

[[noreturn]] void refuseTraceSize(const char* verb, double bytes);

} // namespace fusescope::importers
