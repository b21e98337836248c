#include "core/analysis/facts/replay.h"

#include "core/analysis/facts/replay_builder.h"
#include "core/support/text.h"

#include <cmath>

namespace fusescope::analysis {

Replay::Replay(const run::Run& run, std::int64_t device, Window window) : endsWithWork_(window.isOfWork) {
    Builder(run, device, window, *this).build();
}

double Replay::keptOf(const Task& task, const Remedy& remedy) {
    if (const auto own = remedy.ofNodes.find(task.node); own != remedy.ofNodes.end())
        return 1 - own->second;
    return task.part && std::ranges::count(remedy.parts, *task.part) > 0 ? 0 : 1;
}

std::int64_t Replay::endOfLongestGap() const {
    return std::ranges::max_element(
               tasks_, {}, [](const Task& task) { return task.part ? task.causes.front().delayNs : 0; })
        ->start;
}

std::int64_t Replay::lengthNs(const Remedy& remedy, double hostShare) const {
    const auto keeps = [&](Part part) { return std::ranges::count(remedy.parts, part) == 0 ? 1.0 : 0.0; };
    const double ofLoading = keeps(Part::Loading);
    const double ofHost = keeps(Part::Dispatching) * hostShare;
    std::vector<double> ends(tasks_.size());
    double last = 0;
    for (std::size_t at = 1; at < tasks_.size(); ++at) {
        const Task& task = tasks_[at];
        const double kept = keptOf(task, remedy);
        for (const Task::Cause& cause : task.causes) {
            const bool isAfterWork = tasks_[cause.task].part.has_value();
            auto delay = static_cast<double>(cause.delayNs);
            if (!task.part && isAfterWork && task.name != 0 && task.name == remedy.waitsIn)
                continue;
            if (!task.part && !isAfterWork) {
                const auto loading = static_cast<double>(task.loadingNs);
                const auto compiling = static_cast<double>(task.compilingNs);
                delay = loading * ofLoading + compiling +
                        (delay - loading - compiling) * ofHost * (remedy.savesLaunches ? kept : 1);
            }
            ends[at] = std::max(ends[at], ends[cause.task] + delay);
        }
        ends[at] += kept * static_cast<double>(task.end - task.start);
        last = task.part || !endsWithWork_ ? std::max(last, ends[at]) : last;
    }
    return std::llround(last);
}

std::int64_t Replay::removedNs(const Remedy& remedy) const {
    double removed = 0;
    for (const Task& task : tasks_)
        removed += (1 - keptOf(task, remedy)) * static_cast<double>(task.end - task.start);
    return std::llround(removed);
}

CriticalPath Replay::criticalPath(std::int64_t notBefore) const {
    CriticalPath path;
    const auto since = [&](std::int64_t from, std::int64_t to) {
        return std::max(to, notBefore) - std::max(from, notBefore);
    };
    const auto last = std::ranges::max_element(
        tasks_, {}, [&](const Task& task) { return task.part || !endsWithWork_ ? task.end : INT64_MIN; });
    for (auto at = static_cast<std::size_t>(last - tasks_.begin()); at != 0 && tasks_[at].end > notBefore;) {
        const Task& task = tasks_[at];
        at = task.causes.front().task;
        (task.part == Part::Communication ? path.communicationNs
         : task.part == Part::Copies      ? path.copiesNs
                                          : path.computingNs) += since(task.start, task.end);
        (task.part ? path.betweenNs : path.hostNs) += since(tasks_[at].end, task.start);
        for (const run::EventId event : {task.event, task.part ? 0 : task.op})
            if (event != 0)
                path.events.push_back(event);
    }
    std::ranges::sort(path.events);
    path.events.erase(std::ranges::unique(path.events).begin(), path.events.end());
    return path;
}

std::string CriticalPath::inWords() const {
    std::vector<std::pair<std::int64_t, const char*>> parts{{computingNs, "kernels"},
                                                            {communicationNs, "communication"},
                                                            {copiesNs, "copies"},
                                                            {hostNs, "the host"},
                                                            {betweenNs, "gaps before kernels"}};
    std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
    std::vector<std::string> words;
    for (const auto& [time, name] : parts)
        if (time > lengthNs() / 100)
            words.push_back(
                concat(name, ' ', formatShare(static_cast<double>(time) / static_cast<double>(lengthNs()))));
    return join(words, ", ");
}

} // namespace fusescope::analysis
