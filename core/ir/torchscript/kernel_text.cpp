#include "core/ir/torchscript/kernel_text.h"

#include "core/support/text.h"

namespace fusescope::ir {
namespace {

/// What lies between the first `before` and the next `after`, or the end if `after` is empty.
std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
    const auto start = text.find(before);
    if (start == std::string_view::npos)
        return {};
    text.remove_prefix(start + before.size());
    return after.empty() ? text : text.substr(0, text.find(after));
}

/// "(2ll, 1, 1)" gives "2"; dimensions of one at the end say nothing.
std::string extents(std::string_view tuple) {
    tuple = trim(tuple);
    if (tuple.size() < 2)
        return {};
    std::string text;
    for (std::string_view rest = tuple.substr(1, tuple.size() - 2); !rest.empty();) {
        const bool isSuffix = rest.starts_with("ll") && !text.empty() && std::isdigit(text.back()) != 0;
        if (!isSuffix)
            text += rest.front();
        rest.remove_prefix(isSuffix ? 2 : 1);
    }
    while (text.ends_with(", 1"))
        text.resize(text.size() - 3);
    return text.empty() ? "1" : text;
}

} // namespace

void readKernelMessage(std::string_view text, Group& group) {
    constexpr std::string_view grid = "gpu_block_extents:";
    constexpr std::string_view block = "gpu_thread_extents:";
    if (text.starts_with(loopNestHeading)) {
        group.loopNest = concat(trim(between(text, loopNestHeading, {})), '\n');
    } else if (text.starts_with(cudaHeading)) {
        group.source = concat(trim(between(text, cudaHeading, grid)), '\n');
        group.kernel = between(between(group.source, "extern \"C\" __global__", {}), "void ", "(");
        group.grid = extents(between(text, grid, block));
        group.block = extents(between(text, block, {}));
    }
}

} // namespace fusescope::ir
