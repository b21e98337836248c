#pragma once

#include "core/inputs/spec.h"

namespace fusescope::inputs {

/// A call's arguments as data, for class Inputs in python/fusescope/model.py: a list of [NAME, VALUE], where
/// a positional argument's name is "". None, booleans, integers, strings and lists are JSON's own. The rest:
///
///     {"float":"inf"}, {"tuple":[VALUE...]}, {"dict":[KEY,VALUE...]}
///     {"dtype":"float32","shape":[2,4]}, with any of "layout", "fill", "range", "grad" and "host"
///     {"file":PATH} or {"bundled":INDEX}, with "host" if it stays there
std::string toJson(const std::vector<Argument>& arguments);

/// In double quotes, as JSON, Python and C++ all read it.
std::string stringLiteral(std::string_view text);

} // namespace fusescope::inputs
