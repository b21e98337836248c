#pragma once

namespace fusescope::hooks {

/// From now on the library's own calls of that function go to the replacement. Returns the function, or null
/// if the library is not loaded or never calls it through its table of imports.
///
/// Preloading would do the same, but only for a program that Fusescope itself has started.
void* redirect(const char* library, const char* function, void* replacement);

} // namespace fusescope::hooks
