#include "ui/widgets/picker.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QCoreApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

constexpr int mostShown = 200;

bool holdsAll(const QString& text, const QStringList& words) {
    return std::all_of(words.begin(), words.end(),
                       [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); });
}

} // namespace

Picker::Picker(QWidget* parent, const QString& prompt, std::vector<Choice> choices, QString noMatch)
    : QFrame(parent, Qt::Popup), choices_(std::move(choices)), noMatch_(std::move(noMatch)),
      query_(new QLineEdit), list_(columnTree("Matches", {"", ""})), count_(mutedLabel({})) {
    setObjectName("picker");
    setAttribute(Qt::WA_DeleteOnClose);
    for (Choice& choice : choices_)
        choice.keywords += ' ' + choice.title + ' ' + choice.detail;
    query_->setPlaceholderText(prompt);
    query_->setAccessibleName(prompt);
    query_->addAction(Theme::icon("search", &Colors::muted), QLineEdit::LeadingPosition);
    query_->installEventFilter(this);
    list_->setHeaderHidden(true);
    list_->setFocusPolicy(Qt::NoFocus);
    list_->header()->setSectionResizeMode(QHeaderView::Stretch);
    QVBoxLayout* layout = stack(this, {query_, list_, count_});
    layout->setContentsMargins(8, 8, 8, 6);
    layout->setSpacing(6);
    layout->setStretch(2, 0);
    connect(query_, &QLineEdit::textChanged, this, &Picker::narrow);
    connect(query_, &QLineEdit::returnPressed, this, &Picker::choose);
    connect(list_, &QTreeWidget::itemClicked, this, &Picker::choose);
    narrow();
    resize(std::min(680, parent->width()), std::min(420, parent->height()));
    move(parent->mapToGlobal(QPoint((parent->width() - width()) / 2, 64)));
    show();
    query_->setFocus();
}

void Picker::narrow() {
    const QStringList words = query_->text().simplified().split(' ', Qt::SkipEmptyParts);
    std::vector<int> matches;
    for (int at = 0; at < std::ssize(choices_); ++at)
        if (holdsAll(choices_[at].keywords, words))
            matches.push_back(at);
    std::stable_partition(matches.begin(), matches.end(),
                          [&](int at) { return holdsAll(choices_[at].title, words); });
    const std::int64_t total = std::ssize(matches);
    matches.resize(std::min<std::size_t>(matches.size(), mostShown));
    list_->clear();
    for (const int at : matches) {
        auto* item = new QTreeWidgetItem(list_, {choices_[at].title, choices_[at].detail});
        item->setIcon(0, choices_[at].icon);
        item->setData(0, Qt::UserRole, at);
        item->setForeground(1, theme().colors().muted);
        item->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
    }
    list_->setCurrentItem(list_->topLevelItem(0));
    const std::string found = total ? plural(total, "match", "matches") : noMatch_.toStdString();
    count_->setText(qs(total > mostShown ? concat("The first ", mostShown, " of ", found) : found));
}

void Picker::choose() {
    if (!list_->currentItem())
        return;
    const auto act = choices_[list_->currentItem()->data(0, Qt::UserRole).toInt()].act;
    close();
    act();
}

bool Picker::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::KeyPress) {
        const int key = static_cast<QKeyEvent*>(event)->key();
        if (key == Qt::Key_Up || key == Qt::Key_Down || key == Qt::Key_PageUp || key == Qt::Key_PageDown) {
            QCoreApplication::sendEvent(list_, event);
            return true;
        }
    }
    return QFrame::eventFilter(watched, event);
}

} // namespace fusescope::ui
