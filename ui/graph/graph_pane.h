#pragma once

#include "ui/graph/layout_job.h"
#include "ui/model/selection.h"

#include <QPointer>
#include <QWidget>

namespace fusescope::ui {

class GraphActions;
class GraphBar;
class GraphView;
class Minimap;

/// What the user chose about how graphs are shown. Paired panes share one.
struct GraphSettings {
    layout::FoldOptions fold;
    layout::OpenState open;
    bool openChosen = false;
    CostMetric metric = CostMetric::None;
    bool minimap = true;
    bool linked = false;
};

/// One pass's graph, with its legend and controls. It follows the selection and adds to it.
///
/// Its actions() are named "graph.*", and their shortcuts work while it has the focus.
class GraphPane : public QWidget {
    Q_OBJECT

public:
    explicit GraphPane(Selection& selection, QWidget* parent = nullptr);

    /// From now on the two share their settings, and can be made to move together.
    static void pair(GraphPane& first, GraphPane& second);

    /// Keeps the zoom, the open containers and the selected node's place on screen. 0 shows nothing, as a
    /// new document does.
    void showPass(ir::PassId pass);
    ir::PassId pass() const { return pass_; }
    /// Marks what was added since an earlier pass, or what a later one removes. 0 marks nothing.
    void compareWith(ir::PassId other);
    void revealModule(ir::ModuleId module);
    /// Puts a badge on the nodes that have a note.
    void markNotes(std::vector<ir::NodeId> nodes);

    /// Whether a layout is under way. `settled` follows.
    bool isBusy() const { return job_.isRunning(); }
    /// The box that shows a node, or the closed container around it, in this widget. Null if there is none.
    QRect nodeRect(ir::NodeId node) const;
    GraphView& view() const { return *view_; }

signals:
    void settled();
    void moduleClicked(fusescope::ir::ModuleId module);

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    friend class GraphActions;

    void reset();
    void request();
    /// After the settings changed: in this pane and its partner.
    void requestBoth();
    void receive(const GraphPicture& picture);
    void cancel();
    void followSelection(Selection::Changes what);
    void highlight();
    void reveal(ir::NodeId node);
    void choose(layout::ItemId item);
    void toggle(layout::ItemId item);
    void stepCursor(int direction);
    layout::ItemId selectedItem() const;

    Selection& selection_;
    std::shared_ptr<GraphSettings> settings_ = std::make_shared<GraphSettings>();
    QPointer<GraphPane> partner_;
    ir::PassId pass_ = 0;
    ir::PassId comparedPass_ = 0;
    LayoutJob job_;
    GraphView* view_;
    Minimap* minimap_;
    GraphBar* bar_;
    GraphActions* actions_;

    /// What was chosen in this pane, which may be a module and so no node. An item of the shown outline.
    layout::ItemId cursor_ = layout::noItem;
    bool choosing_ = false;
    /// What the next picture is to do.
    layout::ItemId toggled_ = layout::noItem;
    std::vector<ir::NodeId> noted_;
    ir::NodeId revealNode_ = 0;
    ir::ModuleId revealModule_ = 0;
    bool restart_ = false;
};

} // namespace fusescope::ui
