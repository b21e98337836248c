#pragma once

#include "core/run/run.h"

namespace fusescope::importers {

/// What a bundle calls the run's model: "model.pt", "model.pt2" or "model.py".
inline std::string modelNameInBundle(const run::Run& run) {
    return run.setup.modelPath.ends_with(".py")    ? "model.py"
           : run.frontend == run::Frontend::Export ? "model.pt2"
                                                   : "model.pt";
}

} // namespace fusescope::importers
