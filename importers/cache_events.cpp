#include "importers/cache_events.h"

#include "core/ir/compile/text_graphs.h"
#include "core/run/spellings.h"
#include "core/support/text.h"

namespace fusescope::importers {

void CacheEvents::add(ir::PlanId plan, std::string_view name, const nlohmann::json& event) {
    constexpr std::size_t longestReason = 1000;
    const auto text = [&](const char* key) {
        return event.contains(key) && event[key].is_string() ? event[key].get<std::string>() : "";
    };
    const auto results = run::spellings(ir::CacheResult());
    const auto* result = std::ranges::find(results, name.substr(name.rfind('_') + 1));
    ir::CacheLookup lookup{.plan = plan,
                           .cache = name.starts_with("fx_graph") ? ir::Cache::Inductor : ir::Cache::Autograd,
                           .result = static_cast<ir::CacheResult>(result - results.begin()),
                           .key = text("key"),
                           .reason = text("cache_bypass_reason").substr(0, longestReason),
                           .parts = partsIn(event, "components"),
                           .nearest = partsIn(event, "nearest")};
    lookup.backward = std::ranges::any_of(lookup.parts, [&](Id id) {
        return program_.cacheParts[id].name == "fx_kwargs[is_backward]" &&
               program_.cacheParts[id].value == "True";
    });
    // A cache that the user has turned off was not passed by.
    if (result != results.end() && !contains(lookup.reason, "is not enabled"))
        program_.cacheLookups.add(std::move(lookup));
}

/// Each is "[hash] name: value".
std::vector<Id> CacheEvents::partsIn(const nlohmann::json& event, const char* key) {
    constexpr std::size_t longestValue = 4000;
    constexpr std::size_t hashKept = 16;
    std::vector<Id> parts;
    if (!event.contains(key) || !event[key].is_array())
        return parts;
    for (const nlohmann::json& each : event[key]) {
        const std::string_view line = each.get_ref<const std::string&>();
        const std::string_view hash = ir::textBetween(line, "[", "]");
        const std::string_view name = ir::textBetween(line, "] ", ": ");
        if (name.empty())
            continue;
        const std::size_t start = line.find(": ") + 2;
        const std::string_view value = line.substr(start, longestValue);
        Id& id = known_[std::string(hash.empty() ? line : line.substr(0, start))];
        // Pickles and digests are printed as they are, and say nothing.
        const bool isText = !contains(value, "\uFFFD");
        if (id == 0)
            id = program_.cacheParts.add(
                {std::string(name), std::string(hash.substr(0, hashKept)), std::string(isText ? value : "")});
        parts.push_back(id);
    }
    return parts;
}

} // namespace fusescope::importers
