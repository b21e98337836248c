#pragma once

#include <string_view>

namespace fusescope::embedded {

/// The text of files that the build puts inside the program: see reports/CMakeLists.txt.
extern const std::string_view pageMarkup, pageStyle, pageScript, reproScript, compileReproScript, pythonRule,
    pythonReference, pythonModel, libraryWords;

} // namespace fusescope::embedded
