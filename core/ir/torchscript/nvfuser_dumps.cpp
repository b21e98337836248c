#include "core/ir/torchscript/nvfuser_dumps.h"

#include "core/support/text.h"

namespace fusescope::ir {

std::vector<Group> takeNvFuserDumps(std::string& text) {
    constexpr std::string_view opening = "======= Codegen output for kernel: ";
    constexpr std::string_view closing = "\n======================================\n";
    std::vector<Group> kernels;
    for (std::size_t start = 0; (start = text.find(opening, start)) != std::string::npos;) {
        const std::size_t body = text.find('\n', start);
        const std::size_t end = text.find(closing, body);
        if (end == std::string::npos)
            break;
        const std::size_t name = start + opening.size();
        kernels.push_back({.kernel = text.substr(name, text.find(' ', name) - name),
                           .source = concat(trim(std::string_view(text).substr(body, end - body)), '\n')});
        text.erase(start, end + closing.size() - start);
    }
    return kernels;
}

} // namespace fusescope::ir
