#pragma once

#include <string_view>

namespace fusescope::embedded {

/// The text of files that the build puts inside the program: see reports/CMakeLists.txt.
extern const std::string_view pageMarkup, pageStyle, pageScript, reproScript, compileReproScript, pythonModel,
    pythonDifferences, libraryWords;

} // namespace fusescope::embedded
