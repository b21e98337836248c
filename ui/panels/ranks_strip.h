#pragma once

#include "core/analysis/job_map.h"
#include "ui/widgets/time_strip.h"

namespace fusescope::ui {

/// One step of a few ranks on one clock. Each collective is drawn across them: pale while a rank waits, and
/// solid once the last has come. A double click opens a rank at that event.
class RanksStrip : public TimeStrip {
    Q_OBJECT

public:
    explicit RanksStrip(Selection& selection);

    void showStep(DocumentPtr shown, const analysis::JobMap::Step& step,
                  const std::vector<std::size_t>& runs);
    void clear();
    const std::vector<analysis::RankLane>& lanes() const { return lanes_; }
    QRectF rectOf(int laneNumber, const analysis::RankLane::Bar& bar) const;

private:
    void paintLanes(QPainter& painter) override;
    std::string tooltipAt(QPointF point) const override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    std::pair<int, const analysis::RankLane::Bar*> barAt(QPointF point) const;

    DocumentPtr shown_;
    std::int64_t origin_ = 0;
    std::vector<analysis::RankLane> lanes_;
    std::map<std::pair<std::size_t, run::EventId>, const analysis::Collectives::Match*> matches_; ///< By run.
};

} // namespace fusescope::ui
