#include "core/ir/passes.h"
#include "core/ir/printer.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "reports/page/run_page.h"

namespace fusescope::reports::page {
namespace {

constexpr std::size_t mostPlans = 48;
constexpr std::size_t mostRevealed = 300;
constexpr std::size_t mostPictureBytes = 4'000'000;
constexpr std::size_t mostTextBytes = 1'500'000;
constexpr std::size_t mostLines = 8000;
constexpr std::size_t mostCounterparts = 100;

/// One of a plan's two graphs, in the forms that fit.
struct Side {
    ir::PlanId plan = 0;
    ir::PassId pass = 0;
    std::vector<Picture> pictures; ///< Folded, then with every module open.
    Json lines = Json::array();
};

const char* colorOf(ir::Role role) {
    return role == ir::Role::Group      ? "group"
           : role == ir::Role::Guard    ? "guard"
           : role == ir::Role::Fallback ? "fallback"
           : role == ir::Role::Break    ? "break"
           : role == ir::Role::Profile  ? "profile"
                                        : "node";
}

class GraphWriter {
public:
    GraphWriter(RunPage& page, Gallery& gallery)
        : page_(page), program_(page.run.program), gallery_(gallery),
          pictureBudget_(page.shareOf(mostPictureBytes)),
          textBudget_(page.shareOf(mostTextBytes + (canDraw() ? 0 : mostPictureBytes))) {}

    void write(Json& data) {
        chooseSides();
        for (const bool everyModule : {false, true})
            for (Side& side : sides_)
                draw(side, everyModule);
        for (Side& side : sides_)
            print(side);
        noteOmissions();

        Json& plans = data["plans"] = Json::object();
        for (Side& side : sides_) {
            Json& plan = plans[std::to_string(side.plan)];
            plan["title"] = clip(page_.names.planTitle(side.plan, page_.run.setup.method));
            plan["sides"].push_back(describe(side));
        }
        data["nodes"] = describeNodes();
    }

private:
    ir::GraphId graphOf(ir::PassId pass) const { return program_.passes[pass].graph; }

    void chooseSides() {
        const std::int64_t count =
            page_.limit(program_.plans.size(), std::max<std::size_t>(page_.shareOf(mostPlans), 4), "plans");
        for (ir::PlanId plan = 1; plan <= count; ++plan) {
            const ir::PassId last = ir::lastPass(program_, plan);
            if (last == 0)
                continue;
            if (const ir::PassId before = ir::passBeforeFusion(program_, plan))
                sides_.push_back({plan, before});
            sides_.push_back({plan, last});
        }
    }

    /// What the page's words point at, the rarest first.
    std::vector<ir::NodeId> nodesToReveal(ir::PlanId plan) const {
        std::vector<ir::NodeId> nodes{page_.run.failedNode};
        for (const run::SavedSelection& selection : page_.run.selections)
            nodes.push_back(selection.node);
        for (const run::Note& note : page_.run.notes)
            nodes.push_back(note.node);
        for (const analysis::Finding& finding : page_.overview.findings)
            if (!finding.nodes.empty())
                nodes.push_back(finding.nodes.front());
        for (const ir::Group& group : program_.groups)
            if (group.plan == plan)
                nodes.push_back(group.node);
        std::erase(nodes, 0);
        nodes.resize(std::min(nodes.size(), mostRevealed));
        return nodes;
    }

    void draw(Side& side, bool everyModule) {
        if (everyModule && side.pictures.empty())
            return;
        const std::vector<ir::NodeId> reveal = nodesToReveal(side.plan);
        const run::Outcome outcome = page_.run.outcome;
        auto picture = drawPicture(program_, page_.lineage,
                                   {graphOf(side.pass), graphOf(ir::lastPass(program_, side.plan)), reveal,
                                    everyModule, page_.run.failedNode,
                                    outcome == run::Outcome::Cancelled || outcome == run::Outcome::TimedOut});
        if (picture && everyModule && picture->boxes.size() <= side.pictures[0].boxes.size())
            return;
        if (!picture || !pictureBudget_.spend(picture->svg.size())) {
            ++(everyModule ? onlyFolded_ : undrawn_);
            return;
        }
        for (const Picture::Box& box : picture->boxes)
            page_.mention(box.node);
        side.pictures.push_back(std::move(*picture));
    }

    void print(Side& side) {
        const ir::Graph graph(program_, graphOf(side.pass));
        const std::vector<ir::TextLine> lines = ir::printLines(graph);
        for (const ir::TextLine& line : lines) {
            const std::string text = clip(line.text, 600);
            if (side.lines.size() == mostLines || !textBudget_.spend(text.size() + 8)) {
                side.lines.push_back(
                    {concat("… and ", plural(std::ssize(lines) - std::ssize(side.lines), "more line")), 0});
                ++cutShort_;
                return;
            }
            const ir::Node* node = graph.find(line.node);
            const bool matters = node && !ir::isPlumbing(node->kind) && !ir::isBoundary(node->kind);
            side.lines.push_back({text, matters ? page_.mention(line.node) : 0});
        }
    }

    void noteOmissions() {
        std::vector<std::string>& leftOut = page_.leftOut;
        if (undrawn_ > 0)
            leftOut.push_back(
                canDraw() ? concat("There is no room for pictures of ", plural(undrawn_, "graph"), '.')
                          : "The graphs are shown as text, because the Fusescope that made this page "
                            "was built without Graphviz.");
        if (onlyFolded_ > 0)
            leftOut.push_back(concat("There is no room to draw ", plural(onlyFolded_, "graph"),
                                     " with every module open."));
        if (cutShort_ > 0)
            leftOut.push_back(concat("The IR text of ", plural(cutShort_, "graph"), " is cut short."));
        if (page_.tooManyNodes)
            leftOut.push_back(
                concat("Only ", formatCount(std::ssize(page_.mentioned)), " nodes have details and links."));
    }

    Json describe(Side& side) {
        const ir::Graph graph(program_, graphOf(side.pass));
        std::set<ir::NodeId> placed;
        Json standIns = Json::object();
        for (const ir::NodeId node : page_.mentioned) {
            std::vector<ir::NodeId> counterparts = page_.lineage.counterparts(node, graph);
            std::erase_if(counterparts, [&](ir::NodeId each) {
                return each != node && ir::isPlumbing(graph.find(each)->kind);
            });
            counterparts.resize(std::min(counterparts.size(), mostCounterparts));
            placed.insert(counterparts.begin(), counterparts.end());
            if (graph.contains(node))
                homes_.insert_or_assign(
                    node,
                    std::pair(homes_.contains(node) ? homes_[node].first : side.plan, graph.find(node)));
            else if (!counterparts.empty())
                standIns[std::to_string(node)] = counterparts;
        }
        Json pictures = Json::array();
        for (Picture& picture : side.pictures)
            pictures.push_back(describe(picture, placed));
        const std::vector<ir::PassId> passes = ir::passesOf(program_, side.plan);
        return {{"pass", clip(concat(std::ranges::find(passes, side.pass) - passes.begin() + 1, ' ',
                                     program_.passes[side.pass].name))},
                {"pictures", std::move(pictures)},
                {"lines", std::move(side.lines)},
                {"standIns", std::move(standIns)}};
    }

    /// Each box is its rectangle, its node, its words, and the nodes that it draws or hides.
    Json describe(Picture& picture, const std::set<ir::NodeId>& nodes) {
        Json boxes = Json::array();
        for (const Picture::Box& box : picture.boxes)
            boxes.push_back({box.x, box.y, box.width, box.height, page_.mention(box.node), box.title,
                             box.summary, Json::array()});
        for (const ir::NodeId node : nodes)
            if (const int box = picture.boxOf(node); box >= 0)
                boxes[static_cast<std::size_t>(box)].back().push_back(node);
        gallery_.svgs.push_back(std::move(picture.svg));
        gallery_.darkColors.merge(picture.darkColors);
        return {{"number", gallery_.svgs.size() - 1}, {"boxes", std::move(boxes)}};
    }

    Json describeNodes() {
        std::map<ir::NodeId, const ir::Refusal*> refusals;
        for (const ir::Refusal& refusal : program_.refusals)
            refusals.try_emplace(refusal.node, &refusal);
        Json nodes = Json::object();
        for (const ir::NodeId id : page_.mentioned) {
            Json& node = nodes[std::to_string(id)];
            const auto say = [&](const char* key, std::string_view text, std::size_t bytes = 200) {
                if (!text.empty())
                    node[key] = clip(text, bytes);
            };
            const auto refer = [&](const char* key, Id row) {
                if (row != 0)
                    node[key] = row;
            };
            say("title", page_.names.title(id));
            say("color", colorOf(page_.names.role(id)));
            say("module", ir::modulePath(program_, ir::moduleOf(program_, id)));
            if (const ir::LocationId frame = ir::userFrame(program_, id)) {
                say("source", ir::locationLabel(program_, frame));
                say("python", ir::sourceLine(program_, frame));
            }
            if (const auto home = homes_.find(id); home != homes_.end()) {
                refer("plan", home->second.first);
                say("ir", ir::printNode(program_, *home->second.second), 300);
            }
            refer("group", page_.names.groupAt(id));
            refer("guard", page_.names.guardAt(id));
            if (refusals.contains(id))
                say("refusal", refusals[id]->detail, 400);
        }
        return nodes;
    }

    RunPage& page_;
    const ir::Program& program_;
    Gallery& gallery_;
    Budget pictureBudget_;
    Budget textBudget_;
    std::vector<Side> sides_;
    /// The first plan that shows each node, and the node as it is last shown.
    std::map<ir::NodeId, std::pair<ir::PlanId, const ir::Node*>> homes_;
    int undrawn_ = 0;
    int onlyFolded_ = 0;
    int cutShort_ = 0;
};

} // namespace

void addGraphs(RunPage& page, Gallery& gallery, Json& data) {
    GraphWriter(page, gallery).write(data);
}

} // namespace fusescope::reports::page
