#include "ui/panels/details/details_panel.h"

#include "ui/panels/details/pages.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/page_view.h"

namespace fusescope::ui {

DetailsPanel::DetailsPanel(Selection& selection) : Panel(selection), view_(new PageView) {
    view_->setAccessibleName("Details");
    stack(this, {view_});
    connect(view_, &PageView::followed, this, &DetailsPanel::followed);
}

void DetailsPanel::follow() {
    const Selection& chosen = selection();
    Page page;
    if (chosen.call() && (chosen.latest() == Selection::Call || (!chosen.node() && !chosen.eventId()))) {
        details::describeCall(page, document(), chosen.call());
    } else if (chosen.eventId() &&
               document().trace().events[chosen.eventId()].kind != profiler::EventKind::Node) {
        details::describeEvent(page, document(), chosen.eventId());
    } else if (chosen.node()) {
        details::describeNode(page, document(), chosen.node(), chosen.plan(), chosen.call());
    } else {
        details::describeRun(page, document());
    }
    view_->setPage(page);
}

} // namespace fusescope::ui
