#include "core/inputs/spec.h"
#include "core/run/strategy.h"
#include "core/run/variant.h"
#include "core/support/text.h"
#include "tests/fuzz/target.h"

#include <optional>

namespace fusescope::fuzz {
namespace {

/// What `read` accepts has a canonical spelling, which it must accept too and leave as it is.
template <class Read>
void checkSpelling(std::string_view text, Read read) {
    std::string canonical;
    try {
        canonical = read(text);
    } catch (const UserError&) {
        return;
    }
    require(read(canonical) == canonical, "this spelling reads back as itself: " + canonical);
}

} // namespace

/// A spec, then after each form feed the type of one of the method's parameters.
void tryInput(std::string_view input) {
    const std::vector<std::string_view> parts = split(input, '\f');
    std::vector<inputs::Slot> slots;
    for (std::size_t part = 1; part < parts.size(); ++part)
        slots.push_back({concat('p', part), std::string(parts[part]), part > 1});

    checkSpelling(parts[0], [](std::string_view text) { return inputs::print(inputs::parse(text)); });
    checkSpelling(parts[0], [&](std::string_view text) { return inputs::print(inputs::bind(text, slots)); });
    checkSpelling(parts[0],
                  [](std::string_view text) { return run::printStrategy(run::parseStrategy(text)); });
    checkSpelling(parts[0], [](std::string_view text) { return join(run::parseVariants(text), ","); });
}

} // namespace fusescope::fuzz
