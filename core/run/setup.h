#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusescope::run {

/// How the model was run: what findings, recipes, reproducers and running it again go by. Text is empty, and
/// a number 0, where it does not apply or is not known.
struct Setup {
    std::string torch;  ///< PyTorch's version.
    std::string python; ///< The interpreter of a recorded program.

    std::string modelPath;  ///< A file, or with an entry a Python module.
    std::string modelEntry; ///< What follows the colon in "model.py:Net".
    std::string modelHash;  ///< Of the file.
    std::string method;
    std::vector<std::string> libraries;
    std::vector<std::string> traffic; ///< The specs of inputs whose sizes vary from call to call.
    std::int64_t seed = 0;            ///< The bits of an unsigned number.
    bool backward = false;
    bool gradMode = false; ///< It is on, because the model takes gradients itself.
    std::string variant;   ///< Only in a comparison.
    std::string applied;   ///< That variant, or the changes of `--apply`.

    std::string convertedBy; ///< "script" or "trace", for a Python model that was made TorchScript.
    std::string strategy;    ///< As `--strategy` takes it.
    int profiledRuns = 0;
    bool nodesOnly = false;
    bool bailouts = false; ///< The executor followed PyTorch 1.5's design.
    bool traced = false;
    std::int64_t tracedBatch = 0; ///< The first size of the inputs that it was traced with.

    std::string backend; ///< These four are torch.compile's.
    std::string mode;
    std::string dynamic;
    bool fullGraph = false;
    std::vector<std::string> config; ///< As `--set` takes them.
    bool isTry = false;              ///< A second recording of a program, with a setting that was advised.
    std::string compiler;            ///< Any other than TorchScript and torch.compile: "eager", "aoti".

    std::string virtualGpu; ///< As `--gpu` takes it.
    bool noValues = false;
    bool asksToVerify = false; ///< Of a recording, whether or not anything could be checked.
    /// Its graphs were read from a log, so nothing says which of their nodes a call ran.
    bool printed = false;

    bool operator==(const Setup&) const = default;
};

/// Results that were set beside others. What differed is in Run::mismatches.
struct Check {
    enum class Against { Eager, Unoptimized, File };
    Against against = Against::Eager;
    std::string compared;          ///< "Outputs of 4 of 30 calls"
    std::string file;              ///< The name of the one that `--expect` gave.
    std::vector<std::string> ways; ///< How it ran, where that needs saying: "groups fused on the GPU".

    /// All of it, as a sentence with no full stop.
    std::string inWords() const;
    bool operator==(const Check&) const = default;
};

} // namespace fusescope::run
