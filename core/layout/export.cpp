#include "core/layout/export.h"

#include <set>

namespace fusescope::layout {
namespace {

/// Graphviz reads entities in plain labels too, so only its backslash codes are left to disarm.
std::string dotText(std::string_view text) {
    std::string escaped;
    for (const char letter : xmlText(text))
        escaped.append(letter == '\\' ? 2 : 1, letter);
    return escaped;
}

std::string_view dotShape(ItemKind kind) {
    switch (kind) {
    case ItemKind::Guard:
        return "hexagon";
    case ItemKind::Fallback:
        return "parallelogram";
    case ItemKind::Group:
        return "octagon";
    case ItemKind::Break:
        return "invtrapezium";
    case ItemKind::Input:
    case ItemKind::Output:
    case ItemKind::Profile:
        return "ellipse";
    default:
        return "box";
    }
}

class DotWriter {
public:
    DotWriter(const Scene& scene, const Palette& palette, std::ostream& out)
        : scene_(scene), palette_(palette), out_(out) {}

    void run() {
        out_ << "digraph fusescope {\n  graph [newrank=true, compound=true, labeljust=l, "
                "fontname=Helvetica];\n"
             << "  node [style=filled, fontname=Helvetica, fontsize=12];\n  edge [fontname=Helvetica, "
                "fontsize=10];\n";
        boxes(scene_.root(), "  ");
        for (const Frame& frame : scene_.frames()) {
            for (const Link& link : frame.links) {
                if (link.from == frame.item || (scene_.isOpen(link.from) && hasExit(link)))
                    continue;
                follow(frame, link, link);
            }
        }
        out_ << "}\n";
    }

private:
    void boxes(const Frame& frame, const std::string& indent) {
        for (const Box& box : frame.boxes) {
            const Caption& caption = box.caption;
            const Look look = lookOf(scene_.outline(), box.item, palette_);
            const std::string title =
                dotText(caption.detail.empty() ? caption.title : caption.title + " · " + caption.detail);
            const std::string color = hexColor(look.stroke == noColor ? look.fill : look.stroke);
            if (box.frame >= 0) {
                out_ << indent << "subgraph cluster_" << box.item << " {\n"
                     << indent << "  label=\"" << title << "\"; color=\"" << color << "\";\n";
                boxes(scene_.frames()[box.frame], indent + "  ");
                out_ << indent << "}\n";
                continue;
            }
            pills_[box.item] = box.pill;
            out_ << indent << 'n' << box.item << " [label=\"" << title
                 << (caption.summary.empty() ? "" : "\\n") << dotText(caption.summary)
                 << "\", shape=" << dotShape(scene_.outline()[box.item].kind) << ", color=\"" << color
                 << "\", fillcolor=\"" << hexColor(look.fill) << "\"];\n";
        }
    }

    bool hasExit(const Link& link) const {
        const std::vector<Link>& inner = scene_.frameOf(link.from).links;
        return std::any_of(inner.begin(), inner.end(), [&](const Link& each) {
            return each.to == link.from && each.toWire == link.wire;
        });
    }

    /// Follows a link through the ports of open containers, to the closed boxes that it ends at.
    void follow(const Frame& frame, const Link& link, const Link& start) {
        const bool leaves = link.to == frame.item;
        bool goesOn = false;
        if (leaves || scene_.isOpen(link.to)) {
            const Frame& next = scene_.frameOf(leaves ? scene_.outline()[frame.item].parent : link.to);
            for (const Link& onward : next.links) {
                if (onward.from == link.to && onward.wire == link.toWire) {
                    follow(next, onward, start);
                    goesOn = true;
                }
            }
        }
        if (!goesOn && !leaves)
            edge(start, link.to);
    }

    /// An edge of a cluster is written to a node inside it, and clipped at its border.
    ItemId firstBoxIn(ItemId item) const {
        const ItemId end = scene_.outline()[item].end;
        while (item < end && scene_.isOpen(item))
            ++item;
        return item < end ? item : noItem;
    }

    void edge(const Link& start, ItemId target) {
        const ItemId from = firstBoxIn(start.from);
        const ItemId to = firstBoxIn(target);
        if (from == noItem || to == noItem || !written_.emplace(start.from, target).second)
            return;
        const bool dashed = start.kind == FlowKind::Order || start.kind == FlowKind::Failed;
        out_ << "  n" << from << " -> n" << to << " [label=\""
             << (start.kind == FlowKind::Passed   ? "passed"
                 : start.kind == FlowKind::Failed ? "failed"
                                                  : dotText(pills_[start.from]))
             << '"' << (dashed ? ", style=dashed" : "");
        if (from != start.from)
            out_ << ", ltail=cluster_" << start.from;
        if (to != target)
            out_ << ", lhead=cluster_" << target;
        out_ << "];\n";
    }

    const Scene& scene_;
    const Palette& palette_;
    std::ostream& out_;
    std::unordered_map<ItemId, std::string> pills_;
    std::set<std::pair<ItemId, ItemId>> written_;
};

} // namespace

void writeDot(const Scene& scene, const Palette& palette, std::ostream& out) {
    DotWriter(scene, palette, out).run();
}

std::shared_ptr<const Scene> layOut(const ir::Program& program, ir::GraphId graph, std::optional<int> levels,
                                    const FoldOptions& options) {
    const auto outline = std::make_shared<const Outline>(program, graph, options);
    return Scene::make(outline, ir::ValueTypes(program), levels ? OpenState{*levels} : firstLook(*outline));
}

} // namespace fusescope::layout
