#pragma once

#include "core/analysis/step_bars.h"
#include "ui/model/selection.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QToolButton;

namespace fusescope::ui {

namespace tracks {
class StatisticsPanel;
class TrackView;
} // namespace tracks

/// The tracks under their overview and search box, beside the tables.
class TimelinePane : public QWidget {
    Q_OBJECT

public:
    explicit TimelinePane(Selection& selection, QWidget* parent = nullptr);

    tracks::TrackView* tracks() const { return tracks_; }
    /// Lights up its events as a search does, with its name in the search box, where it can be cleared.
    void showPart(const analysis::StepBars::Bar& bar, analysis::Part part);
    /// A large trace is still being arranged, searched or counted.
    bool isBusy() const;

private:
    QWidget* makeBar();
    QAction* command(const QString& text, const QString& icon, const QKeySequence& keys);
    void showMatchCount();
    void showTimesLabel();

    Selection& selection_;
    tracks::TrackView* tracks_;
    tracks::StatisticsPanel* statistics_;
    QLabel* times_;
    QLineEdit* search_;
    QLabel* matches_;
    QAction* path_ = nullptr;
    QToolButton* pathButton_ = nullptr;
};

} // namespace fusescope::ui
