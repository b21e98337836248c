#pragma once

#include "capture/protocol/job.h"
#include "core/run/run.h"

#include <nlohmann/json.hpp>

namespace fusescope::capture {

/// A Python model, scripted or traced.
class Conversion {
public:
    /// Saves the model in the job's scratch folder, and makes that file the job's model. With `check`, it is
    /// set beside the Python on each of the job's inputs. `how` is "script" or "trace". Throws UserError.
    Conversion(Job& job, std::string how, bool check);

    /// Tells a run of that file what it was made of, and what the check found.
    void describe(run::Run& run) const;

private:
    run::Target model_;
    std::string how_;
    std::vector<std::string> specs_;
    nlohmann::json reply_;
};

} // namespace fusescope::capture
