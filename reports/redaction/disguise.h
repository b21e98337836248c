#pragma once

#include "sessions/session.h"

#include <set>
#include <unordered_map>

namespace fusescope::reports {

/// What stands for a number that was taken out.
inline constexpr std::string_view redactedNumber = "<redacted>";

/// Rewrites the kinds of text that a session holds. A word is kept only if it is known to be PyTorch's or
/// CUDA's; any other gets an alias, the same one wherever it appears.
class Disguise {
public:
    using Text = std::string_view;

    explicit Disguise(const sessions::Session& session);

    /// A number stays only as the module's position among its parent's children, as in a Sequential.
    std::string moduleName(Text text, int position);
    /// "blocks.0.weight", in which a number stays only if some module has that position.
    std::string parameterName(Text text);
    /// These take dotted names, and keep the parts that are numbers: "hidden.3" gives "var1.3".
    std::string functionName(Text text) { return dotted(text, "function"); }
    std::string variableName(Text text);
    std::string className(Text text);
    /// "/home/me/net.py" gives "file1.py". PyTorch's own files keep their place in its package.
    std::string path(Text text);

    /// As the IR prints it, or as Python annotates it.
    std::string type(Text text);
    /// An attribute's value or a parameter's default.
    std::string constant(Text text);
    /// One call's input spec.
    std::string inputSpec(Text text);
    /// A node's kind, or an op on the timeline.
    std::string op(Text text);
    /// One of Fusescope's own sentences, in which only ops are named.
    std::string sentenceAboutOps(Text text);
    /// An annotation that a program made on the timeline.
    std::string range(Text text);
    /// A GPU kernel's demangled name.
    std::string kernelName(Text text);
    /// A call into a device's runtime, a copy or a memset.
    std::string deviceCall(Text text);
    /// CUDA source or a loop nest from NNC. Its names follow those that variableName() has seen.
    std::string kernelCode(Text text);
    /// A grid or a block, whose numbers follow from shapes.
    std::string extents(Text text);

private:
    std::string alias(Text word, Text stem);
    std::string dotted(Text text, Text stem);
    std::string kernelWord(Text word);
    std::string typeWord(Text word);
    std::string codeWord(Text word, bool isCalled);
    std::string number(Text digits) const;

    std::unordered_map<std::string, std::string> aliases_;
    std::map<Text, int> counts_;                     ///< By stem.
    std::map<std::string, std::string> inKernels_;   ///< Variables and their aliases, as NNC spells them.
    std::set<std::string, std::less<>> publicNames_; ///< Of torch.nn's classes and NNC's kernels.
    std::set<std::string, std::less<>> positions_;   ///< The modules' names that were kept as numbers.
    std::set<std::string, std::less<>> sizes_;       ///< Which the tensors' types show anyway.
};

/// Where PyTorch's package starts in the path of one of its own files, or npos.
std::size_t startOfTorchPath(std::string_view path);

} // namespace fusescope::reports
