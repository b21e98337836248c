#pragma once

#include "core/run/jit_names.h"

#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::run {

/// The Python that makes a change. Workers and reproducers run the same lines that reports print.
struct PythonLines {
    std::string model;   ///< They change `model`, a module.
    std::string input;   ///< They change `x`, any one tensor among the inputs.
    std::string process; ///< They change PyTorch's settings.

    bool empty() const { return model.empty() && input.empty() && process.empty(); }
};
/// All of them, with no line break at the end.
std::ostream& operator<<(std::ostream& out, const PythonLines& lines);

/// One way to run a model differently. A change to the call itself has no lines.
struct Change {
    std::string_view name;
    std::string_view summary;
    PythonLines python;
    std::string cpp;
    bool needsGpu = false;
};

/// In the order in which they apply, with lines for `forward` that use PyTorch's public names.
std::span<const Change> allChanges();
/// The same, for any method and names.
std::vector<Change> changesFor(std::string_view method, JitNames names);

/// What a variant of a Python model runs on.
struct Compiler {
    std::string_view name;
    std::string_view summary;
};
std::span<const Compiler> allCompilers();

/// Some changes together, such as "frozen+fp16".
class Variant {
public:
    /// Empty text is "default". Throws UserError for unknown names and for changes that exclude each other.
    explicit Variant(std::string_view text);

    /// Empty if it names none. "backend:NAME" gives "backend".
    const std::string& compiler() const { return compiler_; }
    const std::string& backend() const { return backend_; }
    bool converts() const { return compiler_ == "script" || compiler_ == "trace"; }
    /// Its text without the compiler.
    std::string changesInWords() const;
    /// Throws UserError if it is only for the other kind of model.
    void requireFits(bool isPython) const;

    bool has(std::string_view change) const;
    bool freezes() const { return has("frozen") || has("inference") || has("functional"); }
    /// In allChanges()'s order, whatever order they were named in.
    const std::vector<const Change*>& changes() const { return changes_; }

private:
    void readCompiler(std::string_view name);

    std::vector<const Change*> changes_;
    std::string compiler_;
    std::string backend_;
};

/// Reads "default, frozen+fp16" as those names, each checked and without spaces. Throws UserError.
std::vector<std::string> parseVariants(std::string_view text);

} // namespace fusescope::run
