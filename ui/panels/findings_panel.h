#pragma once

#include "ui/widgets/article.h"
#include "ui/widgets/panel.h"

namespace fusescope::ui {

class ArticleView;

/// The run in a few lines, then what is worth knowing about it, each with links to its evidence.
class FindingsPanel : public Panel {
    Q_OBJECT

public:
    explicit FindingsPanel(Selection& selection);

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);

private:
    void rebuild() override;
    void resizeEvent(QResizeEvent* event) override;
    Id roomFor() const;
    void open(Id finding);
    void toggleLaunches();

    ArticleView* view_;
    std::weak_ptr<const Document> shown_;
    Id open_ = 0; ///< The finding that the user chose, from 1.
    bool showsLaunches_ = false;
};

} // namespace fusescope::ui
