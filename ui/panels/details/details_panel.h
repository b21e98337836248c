#pragma once

#include "ui/panels/panel.h"
#include "ui/widgets/page.h"

namespace fusescope::ui {

class PageView;

/// All that is known of whatever was selected last, or of the run when nothing is.
class DetailsPanel : public Panel {
    Q_OBJECT

public:
    explicit DetailsPanel(Selection& selection);

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);

private:
    void follow() override;

    PageView* view_;
};

} // namespace fusescope::ui
