#include "reports/data/job_json.h"

#include <set>

namespace fusescope::reports {

Json ranksOf(const analysis::Job& job) {
    const analysis::Collectives& collectives = job.collectives;
    Json ranks = Json::array();
    const auto add = [&](const analysis::Collectives::Rank& rank, bool isStraggler) {
        const run::Run& run = job.runs[rank.run];
        ranks.push_back({{"name", rank.name},
                         {"rank", run.rank >= 0 ? Json(run.rank) : Json()},
                         {"run", rank.run + 1},
                         {"waited_ns", rank.waitedNs},
                         {"came_last", rank.cameLast},
                         {"straggler", isStraggler},
                         {"bubble_ns", rank.bubbleNs},
                         {"missing", job.isMissing(run)},
                         {"place", textOrNull(job.placeOf(run))}});
    };
    std::set<std::size_t> timed;
    for (const analysis::Collectives::Rank& rank : collectives.ranks) {
        add(rank, collectives.straggler == ranks.size());
        timed.insert(rank.run);
    }
    for (std::size_t at = 0; at < job.ranks.size(); ++at)
        if (!timed.contains(at))
            add({analysis::rankName(job.runs[at]), at}, false);
    std::stable_sort(ranks.begin(), ranks.end(),
                     [](const Json& a, const Json& b) { return a["run"] < b["run"]; });
    return ranks;
}

Json collectivesOf(const analysis::Collectives& collectives) {
    Json rows = Json::array();
    for (const analysis::Collectives::Row& row : collectives.rows)
        rows.push_back({{"op", row.op},
                        {"group", textOrNull(row.group)},
                        {"ranks", row.ranks},
                        {"source", textOrNull(row.source)},
                        {"count", row.count},
                        {"bytes", row.bytes > 0 ? Json(row.bytes) : Json()},
                        {"moving_ns", row.movingNs},
                        {"waiting_ns", row.waitNs},
                        {"hidden_ns", row.hiddenNs},
                        {"bus_bytes_per_second", row.bytes > 0 ? Json(row.busBytesPerSecond()) : Json()}});
    return rows;
}

Json divergencesOf(const analysis::Job& job) {
    Json rows = Json::array();
    for (const analysis::Divergence& each : job.divergences) {
        Json sides = Json::array();
        for (const analysis::Divergence::Side& side : each.sides)
            sides.push_back({{"ranks", side.ranks}, {"what", side.what}});
        rows.push_back({{"kind", each.kind},
                        {"subject", each.subject},
                        {"source", textOrNull(each.source)},
                        {"sides", sides}});
    }
    return rows;
}

} // namespace fusescope::reports
