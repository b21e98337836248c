#pragma once

#include "core/analysis/overview.h"

namespace fusescope::analysis {

/// One of the few lines that the window and the page open with. Its middle may lead somewhere.
struct SummaryLine {
    enum class Topic { Steps, Groups, Breaks, Guards, Settling, Remark };
    Topic topic = Topic::Remark;
    std::string before;
    std::string link;
    std::string after;
    ir::NodeId node = 0; ///< At most one of these three is set.
    ir::PlanId plan = 0;
    run::CallId call = 0;
};

std::vector<SummaryLine> summaryOf(const Overview& overview);

} // namespace fusescope::analysis
