#include "core/run/collectives.h"

#include "core/support/text.h"

namespace fusescope::run {

std::string_view collectiveOp(std::string_view name) {
    std::string letters = lowerCase(name.substr(0, name.find('(')));
    std::erase(letters, '_');
    for (const std::string_view op :
         {"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "barrier", "send_recv",
          "send", "recv", "reduce", "gather", "scatter", "coalesced"}) {
        std::string word(op);
        std::erase(word, '_');
        if (contains(letters, word))
            return op;
    }
    return "collective";
}

bool isCollectiveEvent(std::string_view name, bool onGpu) {
    constexpr std::size_t tellingLetters = 24;
    return onGpu ? contains(name.substr(0, tellingLetters), "nccl") ||
                       contains(name.substr(0, tellingLetters), "rccl")
                 : name.starts_with("gloo:");
}

} // namespace fusescope::run
