#pragma once

#include "ui/panels/panel.h"
#include "ui/widgets/page.h"

namespace fusescope::ui {

class PageView;

/// The run in a few lines, then what is worth knowing about it, each with links to its evidence.
class FindingsPanel : public Panel {
    Q_OBJECT

public:
    explicit FindingsPanel(Selection& selection);

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);

private:
    void rebuild() override;

    PageView* view_;
};

} // namespace fusescope::ui
