#pragma once

#include "ui/selection.h"

#include <QWidget>

class QLabel;
class QLineEdit;

namespace fusescope::ui {

namespace timeline {
class StatisticsPanel;
class TrackView;
} // namespace timeline

/// The tracks under their overview and search box, beside the tables.
class TimelinePane : public QWidget {
    Q_OBJECT

public:
    explicit TimelinePane(Selection& selection, QWidget* parent = nullptr);

    timeline::TrackView* tracks() const { return tracks_; }
    /// A large trace is still being arranged, searched or counted.
    bool isBusy() const;

private:
    QWidget* makeBar();
    QAction* command(const QString& text, const QString& icon, const QKeySequence& keys);
    void showMatchCount();
    void showTimesLabel();

    Selection& selection_;
    timeline::TrackView* tracks_;
    timeline::StatisticsPanel* statistics_;
    QLabel* times_;
    QLineEdit* search_;
    QLabel* matches_;
};

} // namespace fusescope::ui
