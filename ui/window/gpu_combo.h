#pragma once

#include "core/run/gpu_models.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"

#include <QComboBox>

namespace fusescope::ui {

/// Offers the GPUs that preview can stand for. Each item's data is what `--gpu` takes, and the first's is
/// empty.
inline QComboBox* gpuCombo() {
    QComboBox* combo = narrowCombo("GPU");
    combo->addItem("In preview, an H100", "");
    for (const run::GpuModel& model : run::gpuModels)
        combo->addItem("Virtual " + qs(model.title), qs(model.name));
    return combo;
}

} // namespace fusescope::ui
