#pragma once

#include "core/run/request.h"
#include "ui/model/document.h"
#include "ui/widgets/banner.h"

#include <filesystem>
#include <functional>

namespace fusescope::ui {

/// Looks for the model of a saved run, unpacking it into `folder` if it is in the bundle. A session may be a
/// stranger's, so `agreed` gets the request only after the user has seen what it would run.
void askToRunSavedModel(const DocumentPtr& document, const std::filesystem::path& folder, Banner& banner,
                        const std::function<void(const run::Request&)>& agreed);

} // namespace fusescope::ui
