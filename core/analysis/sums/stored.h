#pragma once

#include "core/run/run.h"

#include <optional>

/// The sums as bytes, for a session's cache. These are defined for the types that cache.h hands out.
namespace fusescope::analysis {

template <class Value>
std::string encodeSums(const Value& value);

/// Nothing if the bytes are cut short, or name a row that the run does not have: a session may be a
/// stranger's.
template <class Value>
std::optional<Value> decodeSums(std::string_view bytes, const run::Run& run);

} // namespace fusescope::analysis
