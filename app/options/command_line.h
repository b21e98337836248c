#pragma once

#include "capture/record/recording.h"
#include "core/analysis/gate.h"
#include "core/run/request.h"
#include "reports/formats.h"

namespace fusescope::app {

enum ExitStatus { Done = 0, ModelFailed = 1, BadInput = 2, Regressed = 3 };

enum class Command {
    Window,
    Capture,
    Record,
    Fit,
    FinishRecord,
    Report,
    Query,
    Show,
    Import,
    Export,
    Diff,
    Doctor,
    BuildCapture,
    BuildValues,
    PreviewEnvironment,
    DiscardWrites,
    Serve
};

/// The arguments of `fusescope`, which hands those of Command::Window on to `fusescope-gui` as they are.
struct CommandLine {
    Command command = Command::Window;
    /// The window takes none (its welcome screen), one model or session, or several ranks' traces.
    std::vector<std::filesystem::path> files;
    /// Its model is the first file. `--example` fills in both.
    run::Request capture;
    std::filesystem::path counters;
    std::filesystem::path output;
    std::filesystem::path screenshot;
    int width = 0; ///< Of the window. 0: not given.
    int height = 0;
    std::string theme; ///< "light", "dark", or empty when not given.

    bool json = false;
    bool markdown = false;
    std::string estimatedGpu;      ///< Of `report`.
    std::vector<std::string> only; ///< Keys of the JSON report.
    std::string sql;
    int run = 0;  ///< From 1. 0: not given.
    int plan = 0; ///< 0: not given.
    std::string pass;
    int group = 0;
    std::string form = "source";
    std::string format;
    std::string open; ///< For a picture of a graph: a number of levels, "all", or empty when not given.
    reports::ExportOptions exporting;
    int runA = 0; ///< As `run`, for the two sides of a diff.
    int runB = 0;
    analysis::Gate gate;
    bool force = false;

    std::vector<std::string> recorded; ///< The command after the `--` of `record` or `fit`.
    capture::RecordOptions recording;
    int fitFrom = 0; ///< The range of `fit`.
    int fitTo = 0;
    int finishAfter = 0; ///< The process whose death `finish-record` waits for.
    std::string raised;
};

/// Empty once it has printed the help or the version. Throws UserError.
std::optional<CommandLine> parseCommandLine(int argc, const char* const* argv);

} // namespace fusescope::app
