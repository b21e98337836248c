#pragma once

#include <string>

// Older wheels of PyTorch have Kineto's headers but not fmt's, which those name in code that is never used
// here.
namespace fmt {

template <class... Arguments>
std::string format(const Arguments&...);

} // namespace fmt
