#pragma once

#include "core/run/overrides.h"
#include "core/run/request.h"
#include "sessions/session.h"

#include <atomic>
#include <functional>

/// All that the window knows of capture/: running a model or a program, running it again, and the examples.
namespace fusescope::capture {

/// All are optional, and are called on the thread that called capture().
struct CaptureCallbacks {
    std::function<void(const std::string& text)> progress;
    /// The graphs so far are in this session file, which is gone once the callback returns. TorchScript's
    /// saved graph comes once. torch.compile's come as Dynamo traces, as Inductor fuses, and when the calls
    /// end.
    std::function<void(const std::filesystem::path& session)> graphSaved;
    std::function<void(const std::string& spec, const std::string& reason)> inputsInferred;
    /// What the model and PyTorch print. Without this callback it goes to standard error.
    std::function<void(std::string_view text)> printed;
};

struct CaptureResult {
    run::Outcome outcome = run::Outcome::Completed;
    std::string error; ///< Why it did not complete.
    /// Whether the request's output is this capture's session. Only a capture that ended before the model
    /// had loaded can have none.
    bool written = true;
};

/// Runs a worker to its end, blocking meanwhile; `cancel` may be set from another thread or a signal handler.
/// Throws UserError, having written nothing, for an unusable model, a wrong spec, inputs that cannot be
/// inferred, or a missing worker or PyTorch.
CaptureResult capture(const run::Request& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel);

/// Whether the model is to be looked for on the request's host, because it is not on this machine.
bool isModelRemote(const run::Request& request);

/// Throws UserError for a host that ssh would misread, or a command for nowhere.
void checkDestination(const run::Request& request);

/// The request that makes this run again, here and with the same settings. Nothing if it is no capture of a
/// model that it names.
///
/// A session may be a stranger's, so this takes no host or launcher from it. The caller must ask before
/// running the model.
std::optional<run::Request> requestOf(const run::Run& run);

/// Points the request at the model: where it was, or else unpacked from the bundle `session` into `folder`,
/// or beside the session. Returns false if it is in none of those places.
bool findModel(run::Request& request, const run::Run& run, const std::filesystem::path& session,
               const std::filesystem::path& folder);

struct VirtualGpu {
    std::string name;         ///< As `--gpu` takes it. Empty: one of the architecture.
    std::string architecture; ///< "sm_90". Empty: the named GPU's, or else the default GPU's.
    bool noValues = false;
    int worldSize = 0; ///< The program runs alone, as one of so many ranks. 0: as it is started.
    int rank = 0;
    int withheldMebibytes = 0; ///< As if something else on the GPU had taken them.
};

struct RecordOptions {
    std::string device = "auto";
    run::CallId firstCall = 0; ///< Calls whose timelines are wanted too. 0: none.
    run::CallId lastCall = 0;
    int mostSteps = 0;          ///< The program is ended after so many. 0: never.
    int mostOptimizerSteps = 0; ///< Likewise.
    VirtualGpu gpu;             ///< For the device "preview".
    bool verify = false;
    std::filesystem::path reproducers; ///< A folder, or empty.
    bool keepCaches = false;
    run::Overrides overrides;
};

/// Runs a shell's command to its end, or until `cancel` interrupts it, as Ctrl-C would.
sessions::Session recordShellCommand(const std::string& command, const std::filesystem::path& startIn,
                                     const RecordOptions& options, const CaptureCallbacks& callbacks,
                                     const std::atomic<bool>& cancel);

struct Example {
    std::string name;
    std::string title;
    std::string description;
    run::Request request; ///< Complete but for its output.
};

/// From `share/fusescope/examples` in the nearest folder above the running program that has one.
/// Empty in a viewer build.
std::vector<Example> bundledExamples();

} // namespace fusescope::capture
