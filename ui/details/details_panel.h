#pragma once

#include "ui/widgets/article.h"
#include "ui/widgets/panel.h"

namespace fusescope::ui {

class ArticleView;

/// All that is known of whatever was selected last, or of the run when nothing is.
class DetailsPanel : public Panel {
    Q_OBJECT

public:
    explicit DetailsPanel(Selection& selection);

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);

private:
    void follow() override;

    ArticleView* view_;
};

} // namespace fusescope::ui
