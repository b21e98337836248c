#pragma once

#include "core/layout/marks.h"
#include "core/layout/scene.h"
#include "ui/model/document.h"

#include <QObject>

namespace fusescope::ui {

enum class CostMetric { None, GpuTime, HostTime, Launches, Memory };

/// Everything that decides what a pane shows.
struct GraphRequest {
    DocumentPtr document;
    ir::PassId pass = 0;
    ir::PassId comparedPass = 0;
    layout::FoldOptions fold;
    layout::OpenState open;
    bool openChosen = false; ///< Until it is, the job chooses `open` for a first look.
    CostMetric metric = CostMetric::None;
    run::CallId call =
        0; ///< Whose path and costs to show; 0 for all calls' paths and the steady calls' costs.
    /// To open the containers around, short of groups and fallbacks.
    ir::NodeId revealNode = 0;
    ir::ModuleId revealModule = 0;
    std::shared_ptr<const layout::Outline> lastOutline; ///< Used again if it still fits.
    std::vector<ir::NodeId> noted;
};

struct GraphPicture {
    DocumentPtr document; ///< Keeps alive what the scene refers to.
    std::shared_ptr<const layout::Scene> scene;
    layout::Marks marks;
    layout::OpenState open;                   ///< As requested, or as chosen for a first look.
    layout::ItemId landmark = layout::noItem; ///< The first fusion group, or what became it.
    std::vector<layout::ItemKey> opened;      ///< To reveal `revealed`.
    layout::ItemId revealed = layout::noItem;
    QString error; ///< Why there is no scene.
};

/// The item that stands for a node in an outline: its own, or that of its nearest relative.
layout::ItemId itemFor(const Document& document, const layout::Outline& outline, ir::NodeId node);

/// Makes pictures on the one layout thread. A new request cancels the one before it.
class LayoutJob : public QObject {
    Q_OBJECT

public:
    using QObject::QObject;
    ~LayoutJob() override;

    void start(GraphRequest request);
    void cancel();
    bool isRunning() const { return cancelled_ != nullptr; }

signals:
    void finished(const fusescope::ui::GraphPicture& picture);

private:
    std::shared_ptr<std::atomic<bool>> cancelled_;
};

} // namespace fusescope::ui
