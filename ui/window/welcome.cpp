#include "ui/window/welcome.h"

#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"
#include "ui/window/preferences.h"

#include <QDir>
#include <QPushButton>
#include <QScrollArea>

namespace fusescope::ui {
namespace {

constexpr int columnWidth = 900;

QLabel* heading(const QString& text, double points) {
    QLabel* label = plainLabel(text);
    QFont font = Theme::font();
    font.setPointSizeF(points);
    font.setWeight(QFont::DemiBold);
    label->setFont(font);
    return label;
}

QPushButton* card(const QString& title, QLabel* detail, int height) {
    auto* button = new QPushButton;
    button->setObjectName(title);
    button->setAccessibleName(title);
    button->setProperty("card", true);
    button->setCursor(Qt::PointingHandCursor);
    button->setFixedHeight(height);
    button->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    detail->setAlignment(Qt::AlignTop);
    QVBoxLayout* layout = stack(button, {heading(title, 10), detail});
    layout->setContentsMargins(14, 10, 14, 8);
    layout->setSpacing(3);
    return button;
}

QLayout* masthead() {
    auto* logo = new QLabel;
    logo->setPixmap(Theme::icon("fusescope").pixmap(QSize(60, 60), logo->devicePixelRatioF()));
    auto* names = new QVBoxLayout;
    names->setSpacing(0);
    names->addWidget(heading("Fusescope", 22));
    names->addWidget(
        mutedLabel("See what torch.compile and TorchScript do to a model, and what that costs."));
    auto* row = new QHBoxLayout;
    row->setSpacing(14);
    row->addWidget(logo);
    row->addLayout(names, 1);
    return row;
}

} // namespace

Welcome::Welcome(const std::vector<capture::Example>& examples) : recent_(new QWidget) {
    auto* content = new QWidget;
    content->setMaximumWidth(columnWidth);
    column_ = new QVBoxLayout(content);
    column_->setSpacing(10);
    column_->addStretch(2);
    column_->addLayout(masthead());
    column_->addSpacing(12);

    QPushButton* open = primaryButton("Open a file…");
    connect(open, &QPushButton::clicked, this, &Welcome::browseRequested);
    auto* paste = new QPushButton("Paste IR");
    paste->setToolTip(
        "Open the printed graph, or the text of TORCH_LOGS or a JIT log, that is on the clipboard (Ctrl+V)");
    connect(paste, &QPushButton::clicked, this, &Welcome::pasteRequested);
    QLabel* hint =
        mutedLabel("Or drop one here: a model (.py, .pt2 or .pt), a session, a profiler trace or a log.\n"
                   "Opening a model runs its code. Opening anything else never does.");
    hint->setWordWrap(true);
    auto* row = new QHBoxLayout;
    row->setSpacing(14);
    row->addWidget(open);
    auto* record = new QPushButton("Record a command…");
    connect(record, &QPushButton::clicked, this, &Welcome::recordRequested);
    row->addWidget(record);
    row->addWidget(paste);
    row->addWidget(hint, 1);
    column_->addLayout(row);
    for (const bool isPython : {true, false}) {
        std::vector<capture::Example> some = examples;
        std::erase_if(some, [&](const capture::Example& each) {
            return each.request.settings.target.entry.empty() == isPython;
        });
        if (some.empty())
            continue;
        column_->addSpacing(8);
        column_->addWidget(heading(isPython ? "Try torch.compile" : "Try TorchScript", 11));
        column_->addLayout(arrangeExamples(some));
    }
    column_->addWidget(recent_);
    column_->addStretch(3);

    auto* centered = new QWidget;
    (new QHBoxLayout(centered))->addWidget(content);
    auto* scroller = new QScrollArea;
    scroller->setWidgetResizable(true);
    scroller->setWidget(centered);
    scroller->setFocusPolicy(Qt::NoFocus);
    stack(this, {scroller});
}

QLayout* Welcome::arrangeExamples(const std::vector<capture::Example>& examples) {
    constexpr int columns = 3;
    auto* grid = new QGridLayout;
    grid->setSpacing(10);
    for (int at = 0; at < std::ssize(examples); ++at) {
        QLabel* description = mutedLabel(qs(examples[at].description));
        description->setWordWrap(true);
        QPushButton* button = card(qs(examples[at].title), description, 28 + 3 * fontMetrics().height());
        button->setToolTip(plainTooltip(description->text()));
        connect(button, &QPushButton::clicked, this,
                [this, request = examples[at].request] { emit exampleChosen(request); });
        grid->addWidget(button, at / columns, at % columns);
        grid->setColumnStretch(at % columns, 1);
    }
    return grid;
}

void Welcome::showEvent(QShowEvent* event) {
    constexpr int columns = 3;
    QWidget::showEvent(event);
    QWidget* old = std::exchange(recent_, new QWidget);
    delete column_->replaceWidget(old, recent_);
    delete old;
    const QStringList files = preferences::recentFiles().mid(0, columns);
    if (files.isEmpty())
        return;
    auto* grid = new QGridLayout(recent_);
    grid->setContentsMargins(0, 14, 0, 0);
    grid->setSpacing(10);
    grid->addWidget(heading("Recent", 11), 0, 0);
    for (int at = 0; at < columns; ++at)
        grid->setColumnStretch(at, 1);
    for (int at = 0; at < files.size(); ++at) {
        auto* folder = new ElidedLabel(true);
        folder->setText(QFileInfo(files[at]).path());
        QPushButton* button = card(QFileInfo(files[at]).fileName(), folder, 24 + 2 * fontMetrics().height());
        connect(button, &QPushButton::clicked, this, [this, path = files[at]] { emit fileChosen(path); });
        grid->addWidget(button, 1, at);
    }
}

} // namespace fusescope::ui
