#include "core/layout/layers.h"

#include <gvc.h>

#include <array>
#include <set>
#include <stdexcept>
#include <string>

extern "C" gvplugin_library_t gvplugin_dot_layout_LTX_library; // NOLINT(readability-identifier-naming)

namespace fusescope::layout {
namespace {

constexpr double pointsPerInch = 72;
constexpr int laneWidth = 1;
/// The most that a table's cell can state.
constexpr int widestCell = 60000;

/// Graphviz 2 takes every string as `char*`, though it changes none.
char* text(const std::string& value) {
    return const_cast<char*>(value.c_str());
}

void set(void* object, const std::string& name, const std::string& value) {
    agsafeset(object, text(name), text(value), text(""));
}

/// Written with integers alone, so that no locale changes it.
std::string inches(int points) {
    return std::to_string(static_cast<long>(points * 1000 / pointsPerInch) + 1) + "e-3";
}

std::string portName(int offset) {
    return (offset < 0 ? "l" : "r") + std::to_string(std::abs(offset));
}

/// A table of empty cells is the one way to tell dot where on a node its edges end.
std::string portTable(int width, const std::set<int>& offsets) {
    std::string table = R"(<table border="0" cellspacing="0" cellpadding="0"><tr>)";
    int x = -width / 2;
    const auto fillTo = [&](int right, const std::string& port) {
        while (x < right) {
            const int cell = std::min(right - x, widestCell);
            table +=
                R"(<td fixedsize="true" height="4" width=")" + std::to_string(cell) + '"' + port + "></td>";
            x += cell;
        }
    };
    for (const int offset : offsets) {
        fillTo(offset - 1, "");
        fillTo(offset + 1, " port=\"" + portName(offset) + '"');
    }
    fillTo(width - width / 2, "");
    return table + "</tr></table>";
}

class DotGraph {
public:
    explicit DotGraph(const Layers& layers)
        : layers_(layers), graph_(agopen(text("g"), Agdirected, nullptr), agclose) {
        set(graph_.get(), "splines", "none");
        set(graph_.get(), "nodesep", inches(18));
        set(graph_.get(), "nslimit", "20");
        agattr(graph_.get(), AGNODE, text("label"), text(""));
        agattr(graph_.get(), AGNODE, text("shape"), text("box"));
        agattr(graph_.get(), AGNODE, text("fixedsize"), text("true"));
        agattr(graph_.get(), AGEDGE, text("weight"), text("1"));
        addCells();
        addSteps();
        pinRows();
    }

    std::vector<double> place() {
        // The plugin is linked in, so that nothing depends on where Graphviz is installed.
        static const std::array<lt_symlist_t, 2> plugins{
            {{"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library}, {}}};
        static GVC_t* const context = gvContextPlugins(plugins.data(), 0);
        agseterr(AGMAX);
        if (gvLayout(context, graph_.get(), "dot") != 0)
            throw std::runtime_error("Graphviz could not lay out the graph.");
        std::vector<double> centres;
        centres.reserve(nodes_.size());
        for (Agnode_t* node : nodes_)
            centres.push_back(ND_coord(node).x);
        gvFreeLayout(context, graph_.get());
        return centres;
    }

private:
    Agnode_t* addNode(int width) {
        Agnode_t* node = agnode(graph_.get(), text(std::to_string(agnnodes(graph_.get()))), 1);
        set(node, "width", inches(std::max(width, laneWidth)));
        return node;
    }

    void addCells() {
        ports_.resize(layers_.cells.size());
        for (const Layers::Step& step : layers_.steps) {
            if (step.fromOffset != 0)
                ports_[step.from].insert(step.fromOffset);
            if (step.toOffset != 0)
                ports_[step.to].insert(step.toOffset);
        }
        for (const Layers::Cell& cell : layers_.cells) {
            const std::set<int>& ports = ports_[nodes_.size()];
            nodes_.push_back(addNode(cell.width));
            if (ports.empty())
                continue;
            char* table = agstrdup_html(graph_.get(), text(portTable(cell.width, ports)));
            agset(nodes_.back(), text("label"), table);
        }
    }

    bool isLane(int cell) const {
        const Layers::Cell& each = layers_.cells[cell];
        return each.width == 0 && each.row > 0 && each.row < layers_.rows - 1;
    }

    void addSteps() {
        for (const Layers::Step& step : layers_.steps) {
            Agedge_t* edge = agedge(graph_.get(), nodes_[step.from], nodes_[step.to], nullptr, 1);
            if (step.fromOffset != 0)
                set(edge, "tailport", portName(step.fromOffset));
            if (step.toOffset != 0)
                set(edge, "headport", portName(step.toOffset));
            // Lanes stay straight, then chains of blocks; a line bends where it meets a block.
            const bool fromLane = isLane(step.from);
            const bool toLane = isLane(step.to);
            set(edge, "weight", fromLane && toLane ? "12" : fromLane || toLane ? "1" : "4");
        }
    }

    /// Parts that no line joins would each start at the top. A chain beside them holds every row in place.
    void pinRows() {
        std::vector<Agraph_t*> rows;
        Agnode_t* above = nullptr;
        for (int row = 0; row < layers_.rows; ++row) {
            rows.push_back(agsubg(graph_.get(), text("row" + std::to_string(row)), 1));
            set(rows.back(), "rank", "same");
            Agnode_t* pin = addNode(0);
            agsubnode(rows.back(), pin, 1);
            if (above)
                agedge(graph_.get(), above, pin, nullptr, 1);
            above = pin;
        }
        for (std::size_t cell = 0; cell < nodes_.size(); ++cell)
            agsubnode(rows[layers_.cells[cell].row], nodes_[cell], 1);
    }

    const Layers& layers_;
    std::unique_ptr<Agraph_t, int (*)(Agraph_t*)> graph_;
    std::vector<Agnode_t*> nodes_;
    std::vector<std::set<int>> ports_;
};

} // namespace

std::vector<double> placeWithDot(const Layers& layers) {
    return DotGraph(layers).place();
}

} // namespace fusescope::layout
