#pragma once

#include "core/ir/program.h"

#include <nlohmann/json.hpp>

#include <map>

namespace fusescope::importers {

/// Adds what PyTorch tells of each look into its caches, which is the same in a log and in a recording.
class CacheEvents {
public:
    explicit CacheEvents(ir::Program& program) : program_(program) {}

    /// `name` is such as "fx_graph_cache_miss". Throws nlohmann's exceptions.
    void add(ir::PlanId plan, std::string_view name, const nlohmann::json& event);

private:
    std::vector<Id> partsIn(const nlohmann::json& event, const char* key);

    ir::Program& program_;
    std::map<std::string, Id, std::less<>> known_; ///< By the hash and the name.
};

} // namespace fusescope::importers
