#include "core/optimizer/model/error_text.h"

#include "core/ir/source.h"
#include "core/support/text.h"

#include <regex>

namespace fusescope::optimizer {
namespace {

/// The op and the backend in the dispatcher's complaint, which goes on for pages. Both are empty for others.
std::pair<std::string, std::string> missingKernel(const std::exception& error) {
    static const std::regex complaint("Could not run '([^']+)' with arguments from the '([^']+)' backend");
    std::cmatch found;
    std::regex_search(error.what(), found, complaint);
    return {found[1], found[2]};
}

} // namespace

std::string opWithoutGpuKernel(const std::exception& error) {
    const auto [op, backend] = missingKernel(error);
    return backend.ends_with("CUDA") ? op : "";
}

bool failsOnlyOnGpu(const std::string& error) {
    static const std::regex causes(R"(same device|different devices|but got cuda|cuda\S* (and|but)|)"
                                   R"(torch[.]cuda[.]\w+Tensor|CPU \w+ tensor|values of the kernel fused)");
    return std::regex_search(error, causes);
}

std::string errorText(const std::exception& error) {
    if (const auto [op, backend] = missingKernel(error); !op.empty())
        return concat("NotImplementedError: ", op, " has no kernel for the ", backend, " backend.");
    constexpr std::string_view preamble = "The following operation failed in the TorchScript interpreter.";
    std::string_view text = error.what();
    // Each fork or nested plan on the way out adds the preamble again.
    if (const auto last = text.rfind(preamble); last != std::string_view::npos)
        text.remove_prefix(last + preamble.size());
    text = trim(text.substr(0, text.find("\nException raised from ")));
    if (constexpr std::string_view module = "builtins."; text.starts_with(module))
        text.remove_prefix(module.size());
    return std::string(text);
}

std::string tracebackText(const ir::Program& program, ir::NodeId node) {
    if (node == 0)
        return {};
    std::string text;
    for (const ir::LocationId id : ir::stackOf(program, node)) {
        const ir::Location& frame = program.locations[id];
        const std::string_view line = ir::sourceLine(program, id);
        text.insert(0, concat("\n  ", program.sources[frame.source].path, ':', frame.line,
                              frame.function.empty() ? "" : ", in ", frame.function,
                              line.empty() ? "" : "\n    ", line));
    }
    return text;
}

} // namespace fusescope::optimizer
