#include "core/layout/scene.h"

#include <algorithm>
#include <cmath>

namespace fusescope::layout {
namespace {

/// Sizes are rounded up so that boxes line up, and more containers come out alike.
int rounded(double width) {
    constexpr int step = 12;
    return static_cast<int>(std::ceil(width / step)) * step;
}

double lineWidth(const Caption& caption, Font font) {
    return textWidth(caption.title, font) +
           (caption.detail.empty() ? 0 : 7 + textWidth(caption.detail, Font::Detail));
}

Block closedSize(const Outline& outline, const Box& box) {
    const Item& item = outline[box.item];
    const Caption& caption = box.caption;
    if (item.kind == ItemKind::Profile)
        return {rounded(textWidth(caption.title, Font::Detail) + 20), 18};
    if (item.kind == ItemKind::Input || item.kind == ItemKind::Output || item.kind == ItemKind::Check)
        return {rounded(textWidth(caption.title, Font::Detail) + (outline.canClose(box.item) ? 40 : 24)), 22};
    const bool pointed =
        item.kind == ItemKind::Break || item.kind == ItemKind::Guard || item.kind == ItemKind::Fallback;
    const double margins = 24 + (pointed ? 16 : 0) + (outline.canClose(box.item) ? 16 : 0);
    const double chip = item.groups > 0 && item.kind != ItemKind::Group ? 40 : 0;
    const Font font = item.kind == ItemKind::Op ? Font::Title : Font::Strong;
    const double width = std::max(lineWidth(caption, font), textWidth(caption.summary, Font::Detail) + chip);
    return {rounded(std::max(width + margins, 72.0)), caption.summary.empty() ? lineHeight : lineHeight + 16};
}

/// Where an open child's border lets a wire through.
int portOf(const Frame& frame, Wire wire, bool top) {
    for (std::size_t at = 0; at < frame.links.size(); ++at) {
        const Link& link = frame.links[at];
        const std::vector<Point>& route = frame.arrangement->routes[at];
        if (!route.empty() && (top ? link.from : link.to) == frame.item &&
            (top ? link.wire : link.toWire) == wire)
            return static_cast<int>((top ? route.front() : route.back()).x);
    }
    return Connection::anywhere;
}

void addTag(std::string& tag, const std::string& name) {
    constexpr std::size_t longest = 7;
    const std::string text = shortened(name, longest);
    if (tag.empty())
        tag = text;
    else if (tag != text && !tag.ends_with('+'))
        tag += '+';
}

} // namespace

class SceneBuilder {
public:
    SceneBuilder(Scene& scene, const ir::ValueTypes& types, const OpenState& open,
                 const std::atomic<bool>* cancelled)
        : scene_(scene), outline_(scene.outline()), types_(types), open_(open), cancelled_(cancelled) {}

    /// False when cancelled.
    bool build(ItemId container, const Caption& caption) {
        Frame frame{container, {}, outline_.links(container)};
        Problem problem = emptyProblem(container, caption);
        for (const ItemId child : outline_.children(container)) {
            scene_.placeOf_[child] = static_cast<int>(frame.boxes.size());
            frame.boxes.push_back({child, -1, captionOf(outline_, child)});
            Box& box = frame.boxes.back();
            if (open_.isOpen(outline_, child) && !build(child, box.caption))
                return false;
            box.frame = scene_.frameOf_[child];
            problem.blocks.push_back(measure(box, frame.links));
            problem.wraps = problem.wraps || outline_[child].kind == ItemKind::Section;
        }
        if (cancelled_ && *cancelled_)
            return false;
        connect(frame, problem);
        frame.arrangement = arrange(problem);
        findArrows(frame, problem);
        tagLongLinks(frame);
        scene_.frameOf_[container] = static_cast<int>(scene_.frames_.size());
        scene_.frames_.push_back(std::move(frame));
        return true;
    }

private:
    Problem emptyProblem(ItemId container, const Caption& caption) const {
        const ItemKind kind = outline_[container].kind;
        const int header = kind == ItemKind::Arm ? 14 : outline_.canClose(container) ? headerHeight : 0;
        return {.header = header,
                .padding = kind == ItemKind::Guarded ? 10 : 14,
                .minWidth = rounded(lineWidth(caption, Font::Strong) + 48)};
    }

    Block measure(Box& box, const std::vector<Link>& links) {
        if (box.frame >= 0) {
            const Arrangement& inner = *scene_.frames_[box.frame].arrangement;
            return {static_cast<int>(inner.width), static_cast<int>(std::ceil(inner.height))};
        }
        ++scene_.boxCount_;
        const auto first = std::partition_point(links.begin(), links.end(),
                                                [&](const Link& link) { return link.from < box.item; });
        const auto last =
            std::partition_point(first, links.end(), [&](const Link& link) { return link.from == box.item; });
        // A profile node passes on what it was given, and a fallback gives what its group would have.
        if (const ItemKind kind = outline_[box.item].kind;
            kind != ItemKind::Profile && kind != ItemKind::Fallback)
            box.pill = typeLabel(types_, {first, last});
        Block block = closedSize(outline_, box);
        block.pillWidth = box.pill.empty() ? 0 : rounded(textWidth(box.pill, Font::Code) + 10);
        return block;
    }

    void connect(const Frame& frame, Problem& problem) const {
        std::unordered_map<Wire, int> wires;
        const auto numbered = [&](Wire wire) {
            return wires.try_emplace(wire, static_cast<int>(wires.size())).first->second;
        };
        const auto place = [&](ItemId item) {
            return item == frame.item ? Connection::border : scene_.placeOf_[item];
        };
        const auto port = [&](ItemId item, Wire wire, bool top) {
            return item != frame.item && scene_.isOpen(item)
                       ? portOf(scene_.frames_[scene_.frameOf_[item]], wire, top)
                       : Connection::anywhere;
        };
        for (const Link& link : frame.links) {
            problem.connections.push_back({place(link.from), place(link.to), numbered(link.wire),
                                           numbered(link.toWire), port(link.from, link.wire, false),
                                           port(link.to, link.wire, true),
                                           link.kind == FlowKind::Passed || link.kind == FlowKind::Failed});
        }
    }

    static void findArrows(Frame& frame, const Problem& problem) {
        for (const Connection& connection : problem.connections) {
            const std::vector<Point>& route = frame.arrangement->routes[frame.arrows.size()];
            frame.arrows.push_back(connection.to != Connection::border &&
                                   connection.toX == Connection::anywhere && !route.empty() &&
                                   route.back().y == frame.arrangement->blocks[connection.to].y);
        }
    }

    void tagLongLinks(Frame& frame) const {
        const ir::Program& program = outline_.graph().program();
        for (std::size_t at = 0; at < frame.links.size(); ++at) {
            const Link& link = frame.links[at];
            if (!frame.arrangement->routes[at].empty())
                continue;
            const std::string name =
                program.values.has(link.value.value) ? program.values[link.value.value] : "guard";
            if (link.from != frame.item)
                addTag(frame.boxes[scene_.placeOf_[link.from]].outTag, name);
            if (link.to != frame.item)
                addTag(frame.boxes[scene_.placeOf_[link.to]].inTag, name);
        }
    }

    Scene& scene_;
    const Outline& outline_;
    const ir::ValueTypes& types_;
    const OpenState& open_;
    const std::atomic<bool>* cancelled_;
};

bool OpenState::isOpen(const Outline& outline, ItemId item) const {
    if (!outline.canClose(item))
        return outline.isContainer(item);
    const Item& container = outline[item];
    if (const auto choice = chosen.find(container.key); choice != chosen.end())
        return choice->second;
    if (levels == everything)
        return true;
    if (container.kind == ItemKind::Section) {
        constexpr int fewOps = 250;
        const Item& parent = outline[container.parent];
        return container.slot == 0 || (parent.kind != ItemKind::Section && parent.ops <= fewOps);
    }
    return opensByLevel(container) && container.level < levels;
}

bool opensByLevel(const Item& container) {
    if (container.kind == ItemKind::Module || container.kind == ItemKind::Branch)
        return container.ops > 1 || container.groups > 0;
    return container.kind == ItemKind::Loop || container.kind == ItemKind::Subgraph;
}

OpenState firstLook(const Outline& outline) {
    constexpr int tooFew = 8;
    constexpr int tooMany = 64;
    constexpr int deepest = 8;
    const auto countOps = [&](int levels) {
        const OpenState state{levels};
        int count = 0;
        for (ItemId item = 1; item < outline.size();) {
            const bool open = state.isOpen(outline, item);
            count += !open && outline[item].ops > 0 ? 1 : 0;
            item = open ? item + 1 : outline[item].end;
        }
        return count;
    };
    int levels = 0;
    while (levels < deepest &&
           (countOps(levels) < tooFew || countOps(levels + 1) <= std::max(tooMany, countOps(levels))))
        ++levels;
    OpenState look{levels};
    for (ItemId item = outline.firstOfKind(ItemKind::Group); item > 0; item = outline[item].parent)
        if (outline[item].kind != ItemKind::Group && !look.isOpen(outline, item))
            look.chosen[outline[item].key] = true;
    return look;
}

std::shared_ptr<const Scene> Scene::make(std::shared_ptr<const Outline> outline, const ir::ValueTypes& types,
                                         const OpenState& open, const std::atomic<bool>* cancelled) {
    auto scene = std::make_shared<Scene>();
    scene->frameOf_.assign(outline->size(), -1);
    scene->placeOf_.assign(outline->size(), -1);
    scene->outline_ = std::move(outline);
    return SceneBuilder(*scene, types, open, cancelled).build(0, {}) ? scene : nullptr;
}

ItemId Scene::visibleItem(ItemId item) const {
    while (item > 0 && placeOf_[item] < 0)
        item = outline()[item].parent;
    return item;
}

double Scene::headerLeft(ItemId container, double viewLeft) const {
    constexpr double chevronAndMargins = 38;
    const Rect rect = rectOf(container);
    if (container == 0 || !isOpen(container))
        return rect.x;
    const Caption& caption = frameOf((*outline_)[container].parent).boxes[placeOf_[container]].caption;
    return std::max(rect.x,
                    std::min(viewLeft, rect.right() - lineWidth(caption, Font::Strong) - chevronAndMargins));
}

Rect Scene::rectOf(ItemId item) const {
    item = visibleItem(item);
    if (item == 0)
        return {0, 0, root().arrangement->width, root().arrangement->height};
    const ItemId parent = outline()[item].parent;
    return frames_[frameOf_[parent]].arrangement->blocks[placeOf_[item]].moved(rectOf(parent).origin());
}

ItemId Scene::itemAt(Point point) const {
    for (const Frame* frame = &root();;) {
        const std::vector<Rect>& blocks = frame->arrangement->blocks;
        const auto hit = std::find_if(blocks.begin(), blocks.end(),
                                      [&](const Rect& block) { return block.contains(point); });
        if (hit == blocks.end())
            return frame->item;
        const Box& box = frame->boxes[hit - blocks.begin()];
        if (box.frame < 0)
            return box.item;
        point = point - hit->origin();
        frame = &frames_[box.frame];
    }
}

void Scene::collect(const Frame& frame, const Rect& area, std::size_t most,
                    std::vector<ItemId>& found) const {
    for (std::size_t at = 0; at < frame.boxes.size() && found.size() < most; ++at) {
        const Rect& block = frame.arrangement->blocks[at];
        if (!block.overlaps(area))
            continue;
        if (frame.boxes[at].frame < 0)
            found.push_back(frame.boxes[at].item);
        else
            collect(frames_[frame.boxes[at].frame], area.moved(Point{} - block.origin()), most, found);
    }
}

std::vector<ItemId> Scene::itemsIn(const Rect& area, std::size_t most) const {
    std::vector<ItemId> found;
    collect(root(), area, most, found);
    return found;
}

} // namespace fusescope::layout
