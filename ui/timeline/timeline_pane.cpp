#include "ui/timeline/timeline_pane.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/timeline/activity_strip.h"
#include "ui/timeline/statistics_panel.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/controls.h"

#include <QAction>
#include <QLineEdit>
#include <QSplitter>
#include <QToolButton>

namespace fusescope::ui {

using tracks::TrackView;

TimelinePane::TimelinePane(Selection& selection, QWidget* parent)
    : QWidget(parent), selection_(selection), tracks_(new TrackView(selection)),
      statistics_(new tracks::StatisticsPanel(selection)), times_(new ElidedLabel(true)),
      search_(new QLineEdit), matches_(mutedLabel({})) {
    auto* left = new QWidget;
    stack(left, {makeBar(), tracks_});
    auto* splitter = new QSplitter;
    splitter->setObjectName("timelineSplitter");
    splitter->addWidget(left);
    splitter->addWidget(statistics_);
    splitter->setCollapsible(0, false);
    splitter->setSizes({6600, 3400});
    stack(this, {splitter});

    connect(command("Show Event Details", {}, Qt::Key_E), &QAction::triggered, statistics_,
            &tracks::StatisticsPanel::showDetails);
    addAction(statistics_->exportAction());
    connect(&selection, &Selection::documentChanged, this, &TimelinePane::showTimesLabel);
    connect(tracks_, &TrackView::matchesChanged, this, &TimelinePane::showMatchCount);
    showTimesLabel();
    showMatchCount();
}

bool TimelinePane::isBusy() const {
    return tracks_->isBusy() || statistics_->isBusy();
}

void TimelinePane::showPart(const analysis::StepBars::Bar& bar, analysis::Part part) {
    search_->setText(wordsFor(part).label);
    search_->setCursorPosition(0);
    tracks_->highlight({bar.device, part, bar.start, bar.end});
}

QWidget* TimelinePane::makeBar() {
    QAction* fitSelection = command("Fit Timeline to Selection", "time-selection", Qt::Key_F);
    QAction* fitAll = command("Fit Whole Timeline", "time-all", Qt::Key_Home);
    connect(fitSelection, &QAction::triggered, tracks_, &TrackView::fitSelection);
    connect(fitAll, &QAction::triggered, tracks_, &TrackView::fitAll);
    connect(command("Search Timeline", {}, Qt::Key_Slash), &QAction::triggered, search_, [this] {
        search_->setFocus();
        search_->selectAll();
    });
    const auto next = [this] { tracks_->selectNextMatch(true); };
    connect(command("Next Timeline Match", {}, Qt::Key_F3), &QAction::triggered, this, next);
    connect(command("Previous Timeline Match", {}, QKeySequence("Shift+F3")), &QAction::triggered, this,
            [this] { tracks_->selectNextMatch(false); });
    connect(search_, &QLineEdit::returnPressed, this, next);
    connect(search_, &QLineEdit::textChanged, tracks_, &TrackView::search);

    path_ = command("Critical path", {}, Qt::Key_C);
    path_->setCheckable(true);
    path_->setToolTip("Show what decides the length of the selected step (C)");
    connect(path_, &QAction::triggered, tracks_, &TrackView::showCriticalPath);
    pathButton_ = toolButton(path_, Qt::ToolButtonTextOnly);

    matches_->setObjectName("Timeline matches");
    search_->setPlaceholderText("Search events");
    search_->setAccessibleName("Search events");
    search_->setToolTip("Enter or F3 goes to the next match, Shift+F3 to the previous one");
    search_->setClearButtonEnabled(true);
    search_->setFixedWidth(140);
    times_->setFixedWidth(timeline::gutterWidth - 12);
    auto* overview = new tracks::ActivityStrip(*tracks_);
    return headerBar(
        {times_, overview, toolButton(fitSelection), toolButton(fitAll), pathButton_, matches_, search_},
        overview);
}

QAction* TimelinePane::command(const QString& text, const QString& icon, const QKeySequence& keys) {
    QAction* action = makeAction(this, text, icon, keys);
    action->setShortcutContext(Qt::WidgetWithChildrenShortcut);
    addAction(action);
    return action;
}

void TimelinePane::showMatchCount() {
    const tracks::Scene& scene = tracks_->scene();
    matches_->setVisible(scene.searching);
    path_->setChecked(!tracks_->pathSummary().isEmpty());
    path_->setEnabled(tracks_->pathInView().has_value());
    pathButton_->setVisible(path_->isEnabled());
    if (path_->isChecked())
        return matches_->setText(tracks_->pathSummary());
    matches_->setText(
        qs(plural(scene.allMatches.value_or(scene.matches.count()), "match", "matches") +
           (!scene.allMatches && scene.index && scene.index->activity() != nullptr ? " near here" : "")));
}

void TimelinePane::showTimesLabel() {
    times_->setText(selection_.document() ? selection_.document()->timesLabel() : QString());
}

} // namespace fusescope::ui
