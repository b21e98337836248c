#pragma once

#include <string>
#include <string_view>

/// Custom operators.
namespace fusescope::optimizer {

/// Throws UserError.
void loadLibrary(const std::string& path);

/// "torchvision::nms" from a loading error that it is unknown; otherwise empty.
std::string missingOperator(std::string_view error);

/// Loads the installed package that defines an operator, if it is one that keeps its operators where we know.
bool loadPackageOf(std::string_view name);

std::string missingOperatorAdvice(std::string_view name);

} // namespace fusescope::optimizer
