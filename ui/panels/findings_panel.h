#pragma once

#include "core/analysis/findings.h"
#include "ui/panels/panel.h"
#include "ui/widgets/page.h"

namespace fusescope::ui {

class PageView;

/// A Document's index.
struct Findings {
    explicit Findings(const profiler::Run& run);

    std::vector<analysis::Finding> all;
    std::vector<bool> ran; ///< By node.
    /// Every plan's unfused ops, by reason, without those in branches that never ran.
    std::map<std::string, std::vector<ir::NodeId>> unfused;
    Table<double> runsPerCall; ///< By group.
};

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

    PageView* view_;
    std::weak_ptr<const Document> shown_;
    Id open_ = 0; ///< The finding that the user chose, from 1.
};

} // namespace fusescope::ui
