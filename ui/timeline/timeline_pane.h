#pragma once

#include "ui/model/selection.h"

#include <QWidget>

class QLabel;
class QLineEdit;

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
    /// Lights them up as a search does, with their name in the search box, where it can be cleared.
    void showEvents(const QString& name, const std::vector<run::EventId>& events);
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
};

} // namespace fusescope::ui
