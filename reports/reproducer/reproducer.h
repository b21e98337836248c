#pragma once

#include "core/run/run.h"

/// Python scripts that need only PyTorch. They are cut from repro.py and repro_compile.py, beside this file.
namespace fusescope::reports {

/// One group's subgraph, with no weights. Throws UserError if the run does not hold enough of it.
std::string groupReproducer(const run::Run& run, ir::GroupId group);

/// Replays the run's calls on a model; without one it runs the blamed groups, or else the first few. Empty if
/// the run has neither calls of a model nor groups.
std::string runReproducer(const run::Run& run);

/// The groups that --verify blamed, each once.
std::vector<ir::GroupId> blamedGroups(const run::Run& run);

/// A group's subgraph as IR text; empty if the run does not hold it.
std::string subgraphText(const ir::Program& program, ir::GroupId group);
/// Its CUDA kernel, without the helpers that NNC puts before every one.
std::string_view kernelText(const ir::Group& group);

/// The files that the calls' inputs were read from, each once, with the name that runReproducer() looks for.
struct InputFile {
    std::string path;
    std::string nameInBundle;
};
std::vector<InputFile> inputFiles(const run::Run& run);

} // namespace fusescope::reports
