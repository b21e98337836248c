#pragma once

#include "core/analysis/facts/replay.h"
#include "core/analysis/sums/time_spans.h"
#include "core/analysis/sums/walk.h"

#include <set>

namespace fusescope::analysis {

/// Reads a window's events, and works out what each waited for.
class Replay::Builder {
public:
    Builder(const run::Run& run, std::int64_t device, Window window, Replay& replay);
    void build();

private:
    enum class Role { Other, Python, Loading, Compiling, Wait, StreamWait };
    struct Call {
        Task task;
        run::TrackId thread = 0;
        bool blocks = false;
        std::int64_t ownWorkEnd = INT64_MAX;
        std::size_t moment = 0; ///< The task at its start.
    };
    struct Work {
        Task task;
        run::TrackId stream = 0;
        run::EventId launch = 0;
        bool inGraph = false;
    };
    struct Stream {
        std::vector<std::size_t> tasks;
        std::vector<std::int64_t> launched; ///< In step with `tasks`.
    };

    Role roleOf(const run::Event& event);
    void read(const Seen& seen);
    void readWork(const Seen& seen);
    void addMoment(Task moment, std::optional<std::int64_t> waitingSince);
    void addWork(const Work& work);
    std::optional<std::size_t> lastEnded(const Stream& stream, std::int64_t by,
                                         std::int64_t launchedBy) const;

    const run::Run& run_;
    std::int64_t device_;
    Window window_;
    std::vector<Task>& tasks_;
    HostWork& hostWork_;
    std::vector<std::optional<Role>> roles_;
    std::map<std::pair<run::NameId, run::NameId>, Part> parts_;
    std::map<run::EventId, Call> calls_;
    std::vector<Work> works_;
    std::set<run::TrackId> launchers_;
    std::vector<std::int64_t> streamWaits_;
    std::map<Role, std::vector<TimeSpans::Span>> ranges_;
    std::map<Role, TimeSpans> spans_;
    std::map<run::TrackId, Stream> streams_;
    std::size_t lastMoment_ = 0;
};

} // namespace fusescope::analysis
