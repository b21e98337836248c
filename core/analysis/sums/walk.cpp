// Events are stored track by track, in pages. A page is opened when the walk reaches its earliest start, and
// the open pages are merged, so only a page or two of each track is in memory. Each track keeps the chain of
// events around its latest one. The next event mostly hangs from that chain, so a parent is seldom looked up.

#include "core/analysis/sums/walk.h"

#include "core/analysis/names/work_kinds.h"
#include "core/ir/kinds.h"
#include "core/run/steps.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <numeric>

namespace fusescope::analysis {
namespace {

class Chains {
public:
    explicit Chains(const run::Run& run)
        : trace_(run.trace), chains_(trace_.tracks.size() + 1), isGraph_(run.program.nodes.size() + 1) {
        for (const std::string& name : trace_.names)
            names_.push_back({ir::isAten(name), partOfOp(name) == Part::Matrix});
        for (const ir::StepNode& row : run.program.stepNodes)
            isGraph_[row.node] = row.isGraph;
    }

    const Seen& place(run::EventId id, const run::Event& event) {
        Chain& chain = chains_[event.track];
        for (run::EventId outer = event.parent;; outer = missing_.back().second.parent) {
            while (chain.depth > 0 && chain.links[chain.depth - 1].id > outer)
                --chain.depth;
            if (outer == 0 || (chain.depth > 0 && chain.links[chain.depth - 1].id == outer))
                break;
            missing_.emplace_back(outer, trace_.events[outer]);
            requireDepth(missing_.size());
        }
        for (; !missing_.empty(); missing_.pop_back())
            extend(chain, missing_.back().first, missing_.back().second);
        return extend(chain, id, event);
    }

private:
    struct Chain {
        std::deque<Seen> links; ///< It never shrinks, which spares allocations.
        std::size_t depth = 0;
    };
    struct OfName {
        bool isAten = false;
        bool isMatrix = false;
    };

    static void requireDepth(std::size_t depth) {
        if (depth > run::maxNesting)
            throw UserError(concat("The events are nested deeper than the limit of ", run::maxNesting, '.'));
    }

    const Seen& extend(Chain& chain, run::EventId id, const run::Event& event) {
        using run::EventKind;
        static const Seen none;
        const Seen* parent = chain.depth > 0 ? &chain.links[chain.depth - 1] : nullptr;
        const Seen& around = parent != nullptr ? *parent : none;
        const EventKind aroundKind = parent != nullptr ? parent->event.kind : EventKind::Range;
        requireDepth(chain.depth + 1);
        Seen& seen = chain.depth < chain.links.size() ? chain.links[chain.depth] : chain.links.emplace_back();
        ++chain.depth;
        return seen = {
                   .id = id,
                   .event = event,
                   .step =
                       event.onGpu() && parent != nullptr ? around.step : run::stepAt(trace_, event.start),
                   .parent = parent,
                   .op = aroundKind == EventKind::Op || aroundKind == EventKind::Node ? parent : around.op,
                   .atenOp = around.atenOp == nullptr && aroundKind == EventKind::Op &&
                                     names_[around.event.name].isAten
                                 ? parent
                                 : around.atenOp,
                   .graph = isGraph_[event.node] ? event.node : around.graph,
                   .inExecutor = around.inExecutor || event.kind == EventKind::Phase,
                   .inNode = around.inNode || event.kind == EventKind::Node,
                   .inMatrixOp = around.inMatrixOp || names_[event.name].isMatrix,
               };
    }

    const run::Trace& trace_;
    std::vector<Chain> chains_;
    std::vector<OfName> names_{1};
    std::vector<bool> isGraph_;
    std::vector<std::pair<run::EventId, run::Event>> missing_;
};

/// What is left of one page, in order of time.
class OpenPage {
public:
    OpenPage(const run::Events& events, Id number)
        : rows_(events.page(number)), firstId_(number * run::pageRows + 1), order_(events.rowsOn(number)) {
        std::iota(order_.begin(), order_.end(), 0);
        const auto startOf = [rows = rows_.get()](std::uint16_t at) { return rows[at].start; };
        if (!std::ranges::is_sorted(order_, {}, startOf))
            std::ranges::stable_sort(order_, {}, startOf);
    }

    const run::Event& event() const { return rows_.get()[order_[next_]]; }
    run::EventId id() const { return firstId_ + order_[next_]; }
    std::pair<std::int64_t, run::EventId> place() const { return {event().start, id()}; }
    bool advance() { return ++next_ < order_.size(); }

private:
    run::Events::Rows rows_;
    run::EventId firstId_;
    std::vector<std::uint16_t> order_;
    std::size_t next_ = 0;
};

} // namespace

void walkEvents(const run::Run& run, const std::function<void(const Seen&)>& visit,
                const std::function<bool(const run::Stretch&)>& isWanted) {
    // A page waits under its earliest start and no id, so that it opens before any event of that moment.
    struct Waiting {
        std::pair<std::int64_t, run::EventId> place;
        std::size_t page;
    };
    std::vector<Waiting> closed;
    for (std::size_t page = 0; const run::Stretch& stretch : run.trace.events.stretches())
        if (++page; !isWanted || isWanted(stretch))
            closed.push_back({{stretch.start, 0}, page - 1});
    if (closed.empty())
        return;
    std::ranges::sort(closed, std::greater(), &Waiting::place);

    Chains chains(run);
    std::vector<std::optional<OpenPage>> pages(run.trace.events.size() / run::pageRows + 1);
    std::vector<Waiting> open; // A heap, with the earliest on top.
    while (!closed.empty() || !open.empty()) {
        if (open.empty() || (!closed.empty() && closed.back().place < open.front().place)) {
            const std::size_t page = closed.back().page;
            closed.pop_back();
            open.push_back({pages[page].emplace(run.trace.events, static_cast<Id>(page)).place(), page});
            std::ranges::push_heap(open, std::greater(), &Waiting::place);
            continue;
        }
        std::ranges::pop_heap(open, std::greater(), &Waiting::place);
        std::optional<OpenPage>& page = pages[open.back().page];
        visit(chains.place(page->id(), page->event()));
        if (page->advance()) {
            open.back().place = page->place();
            std::ranges::push_heap(open, std::greater(), &Waiting::place);
        } else {
            page.reset();
            open.pop_back();
        }
    }
}

} // namespace fusescope::analysis
