#include "core/analysis/step_bars.h"
#include "core/support/text.h"
#include "reports/page/run_page.h"

#include <iomanip>
#include <span>
#include <string>

namespace fusescope::reports::page {

std::string cssColor(std::uint32_t color) {
    return concat('#', std::hex, std::setw(6), std::setfill('0'), color);
}

void addBreakdown(RunPage& page, Json& data) {
    constexpr std::size_t mostSteps = 64;
    Json& headlines = data["headlines"] = Json::array();
    for (const std::string& sentence : page.overview.headlines())
        headlines.push_back(clip(sentence, 2000));
    const analysis::StepBars steps(page.overview);
    Json& parts = data["parts"] = Json::array();
    for (const analysis::Part part : steps.parts) {
        const analysis::PartWords& words = wordsFor(part);
        parts.push_back(
            {{"label", words.label}, {"meaning", words.meaning}, {"color", cssColor(words.color)}});
    }
    Json& bars = data["steps"] = Json::array();
    for (const auto& bar :
         std::span(steps.bars).first(page.limit(std::ssize(steps.bars), mostSteps, "bars of steps"))) {
        Json times = Json::array();
        for (const analysis::Part part : steps.parts)
            times.push_back(bar.shares[part]);
        bars.push_back({{"label", clip(bar.label)},
                        {"times", times},
                        {"length", bar.length},
                        {"remark", clip(bar.remark)},
                        {"range", bar.end != INT64_MAX ? Json::array({bar.start, bar.end}) : Json()}});
    }
}

} // namespace fusescope::reports::page
