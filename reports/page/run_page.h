#pragma once

#include "core/analysis/overview.h"
#include "core/ir/node_names.h"
#include "core/support/unicode.h"
#include "reports/page/pictures.h"

#include <nlohmann/json.hpp>

#include <set>

namespace fusescope::reports::page {

using Json = nlohmann::json;

inline std::string clip(std::string_view text, std::size_t bytes = 200) {
    return clipped(text, bytes);
}

/// A part of the page's size.
class Budget {
public:
    explicit Budget(std::size_t bytes) : left_(bytes) {}

    /// False, and nothing is spent, if there is not that much left.
    bool spend(std::size_t bytes) {
        const bool fits = bytes <= left_;
        left_ -= fits ? bytes : 0;
        return fits;
    }

private:
    std::size_t left_;
};

/// The pictures of all runs. The data names them by position.
struct Gallery {
    std::vector<std::string> svgs;
    std::map<std::string, std::string> darkColors;
};

/// What the parts of one run's data share while they are written.
struct RunPage {
    RunPage(const run::Run& shown, std::shared_ptr<const analysis::Job> job, std::size_t runsOnPage);

    /// This run's part of an allowance for the whole page.
    std::size_t shareOf(std::size_t whole) const { return whole / runs; }
    /// Has the page describe this node. Gives 0 in its place once there are too many.
    ir::NodeId mention(ir::NodeId node);
    /// How many of `count` things to show, with a word in `leftOut` if that is not all.
    std::int64_t limit(std::int64_t count, std::size_t most, std::string_view things);

    const run::Run& run;
    const std::size_t runs;
    const ir::Lineage lineage;
    const ir::NodeNames names;
    const analysis::Overview overview;
    std::set<ir::NodeId> mentioned;
    bool tooManyNodes = false;
    std::vector<std::string> leftOut; ///< Whole sentences.
};

/// "#3b82f6"
std::string cssColor(std::uint32_t color);

/// Each adds its keys to a run's data, which resources/page reads.
void addFindings(RunPage& page, Json& data);
void addGroups(RunPage& page, Json& data);
void addBreakdown(RunPage& page, Json& data);
void addMemory(RunPage& page, Json& data);
void addTimeline(RunPage& page, Json& data);
/// The graphs, and every node mentioned until then; so it comes last.
void addGraphs(RunPage& page, Gallery& gallery, Json& data);

} // namespace fusescope::reports::page
