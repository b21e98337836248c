#pragma once

#include "ui/widgets/article.h"
#include "ui/widgets/panel.h"

namespace fusescope::ui {

class ArticleView;
class Notes;

/// All that is known of whatever was selected last, or of the run when nothing is.
class DetailsPanel : public Panel {
    Q_OBJECT

public:
    DetailsPanel(Selection& selection, const Notes& notes);

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);

private:
    void follow() override;

    const Notes& notes_;
    ArticleView* view_;
};

} // namespace fusescope::ui
