#include "ui/window/session_tabs.h"

#include "core/analysis/trial.h"
#include "core/support/text.h"
#include "importers/file_kind.h"
#include "ui/compare/compare_view.h"
#include "ui/compare/diff_view.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"

#include <QFileInfo>
#include <QStackedWidget>
#include <QTabBar>
#include <QTimer>

namespace fusescope::ui {

SessionTabs::SessionTabs(Selection& selection, QWidget* workspace, Banner& banner)
    : selection_(selection), banner_(banner), tabs_(new QTabBar), bar_(headerBar({tabs_}, tabs_)),
      views_(new QStackedWidget), compare_(new CompareView(selection)), diff_(new DiffView) {
    tabs_->setAccessibleName("Views");
    tabs_->setExpanding(false);
    tabs_->setFocusPolicy(Qt::NoFocus);
    for (const char* title : {"Compare", "Session", "Diff"})
        tabs_->addTab(title);
    for (QWidget* view : std::initializer_list<QWidget*>{compare_, workspace, diff_})
        views_->addWidget(view);
    bar_->layout()->setContentsMargins(4, 0, 0, 1);
    stack(this, {bar_, views_});

    connect(tabs_, &QTabBar::currentChanged, this, [this](int tab) { showTab(static_cast<Tab>(tab)); });
    connect(&selection, &Selection::documentChanged, this, &SessionTabs::showDocument);
    connect(compare_, &CompareView::openRequested, this, &SessionTabs::openRun);
    connect(compare_, &CompareView::diffRequested, this,
            [this](std::size_t a, std::size_t b) { diffRuns(a, b, nullptr); });
    connect(diff_, &DiffView::closeRequested, this, &SessionTabs::closeDiff);
    connect(diff_, &DiffView::placeChosen, this,
            [this](std::size_t run, ir::NodeId node, run::EventId event) {
                openRun(run);
                // After the workspace has made its own first choice in that run.
                QTimer::singleShot(0, this, [this, node, event] {
                    node ? selection_.selectNode(node) : selection_.selectEvent(event);
                });
            });
    connect(&loader_, &Loader::progressed, this, [this](const QString& text, double done) {
        emit progressed("  " + text + (done < 0 ? "" : qs(": " + formatShare(done))));
    });
    connect(&loader_, &Loader::stopped, this, [this] { emit progressed({}); });
    connect(&loader_, &Loader::failed, this,
            [this](const QString& message) { banner_.tell(Banner::Tone::Error, message); });
    connect(&loader_, &Loader::loaded, this, [this](const DocumentPtr& other) {
        const std::size_t open = shown_->runPosition();
        const std::size_t file = shown_->runs().size();
        // What was just captured is the later of the two.
        const bool isFresh = shown_->path().isEmpty() && !shown_->run().isImported();
        diffRuns(isFresh ? file : open, isFresh ? open : file, other);
    });
    showDocument();
}

bool SessionTabs::showsWorkspace() const {
    return views_->currentIndex() == Session;
}

void SessionTabs::showWorkspace() {
    showTab(Session);
}

void SessionTabs::showNext() {
    int tab = tabs_->currentIndex();
    do
        tab = (tab + 1) % tabs_->count();
    while (!tabs_->isTabVisible(tab));
    showTab(static_cast<Tab>(tab));
}

bool SessionTabs::hasTabs() const {
    return !bar_->isHidden();
}

bool SessionTabs::isBusy() const {
    return loader_.isBusy() || diff_->isBusy();
}

void SessionTabs::showDocument() {
    const DocumentPtr previous = std::exchange(shown_, selection_.document());
    const bool isComparison = shown_ && analysis::isComparison(shown_->runs());
    tabs_->setTabText(Session,
                      isComparison ? "Session: " + withoutMnemonics(runTitle(shown_->run())) : "Session");
    if (previous && shown_ && &previous->session() == &shown_->session())
        return showTab(Session);
    if (loader_.isLoading())
        emit progressed({});
    loader_.abandon();
    offer(Compare, isComparison);
    closeDiff();
}

void SessionTabs::showTab(Tab tab) {
    const QSignalBlocker quiet(tabs_);
    tabs_->setCurrentIndex(tab);
    views_->setCurrentIndex(tab);
    // Queued, since the workspace takes the keyboard when a session opens, even unseen.
    QTimer::singleShot(0, this, [this] {
        if (!showsWorkspace())
            views_->currentWidget()->setFocus();
    });
    emit changed();
}

void SessionTabs::offer(Tab tab, bool offered) {
    const QSignalBlocker quiet(tabs_);
    tabs_->setTabVisible(tab, offered);
    bar_->setVisible(tabs_->isTabVisible(Compare) || tabs_->isTabVisible(Diff));
}

void SessionTabs::openRun(std::size_t run) {
    if (run != shown_->runPosition())
        selection_.setDocument(shown_->withRun(run));
    showTab(Session);
}

void SessionTabs::diffWith(const QString& path) {
    using importers::FileKind;
    try {
        const FileKind kind = importers::identify(toPath(path));
        if (isModel(kind))
            return banner_.tell(Banner::Tone::Error,
                                QFileInfo(path).fileName() +
                                    " is a model, and a diff is between sessions or traces. Open it, then "
                                    "diff it with a saved session.");
        kind == FileKind::Session ? loader_.read(path) : loader_.import({path});
    } catch (const std::exception& error) {
        banner_.tell(Banner::Tone::Error, error.what());
    }
}

void SessionTabs::diffWithRunBefore() {
    const std::vector<run::Run>& runs = shown_->runs();
    const std::size_t after = std::min(std::max<std::size_t>(shown_->runPosition(), 1), runs.size() - 1);
    const run::Run* before = analysis::runBefore(runs, runs[after]);
    diffRuns(before ? static_cast<std::size_t>(before - runs.data()) : 0, after, nullptr);
}

void SessionTabs::diffRuns(std::size_t a, std::size_t b, const DocumentPtr& other) {
    std::vector<DocumentPtr> runs;
    for (const DocumentPtr& document : {shown_, other})
        for (std::size_t run = 0; document && run < document->runs().size(); ++run)
            runs.push_back(document->withRun(run));
    diff_->setRuns(std::move(runs), shown_->runs().size(), a, b);
    offer(Diff, true);
    showTab(Diff);
}

void SessionTabs::closeDiff() {
    diff_->setRuns({}, 0, 0, 0);
    offer(Diff, false);
    showTab(tabs_->isTabVisible(Compare) ? Compare : Session);
}

} // namespace fusescope::ui
