#include "ui/widgets/banner.h"

#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QPushButton>
#include <QToolButton>

namespace fusescope::ui {
namespace {

/// The banner must leave room for the window; Copy gives the whole.
QString firstLines(const QString& text) {
    constexpr qsizetype mostLines = 5;
    constexpr qsizetype mostCharacters = 900;
    const QStringList lines = text.left(mostCharacters).split('\n', Qt::SkipEmptyParts);
    const bool cut = lines.size() > mostLines || text.size() > mostCharacters;
    return lines.mid(0, mostLines).join('\n') + (cut ? " …" : "");
}

} // namespace

Banner::Banner(QWidget* parent)
    : QFrame(parent), icon_(new QLabel), headline_(plainLabel()), detail_(plainLabel()),
      button_(new QPushButton), copy_(new QPushButton("Copy")) {
    detail_->setFont(Theme::codeFont());
    auto* texts = new QVBoxLayout;
    texts->setSpacing(3);
    for (QLabel* label : {headline_, detail_}) {
        label->setWordWrap(true);
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
        label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        texts->addWidget(label);
    }
    QAction* dismiss = makeAction(this, "Dismiss", "close");
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(12, 5, 8, 5);
    layout->setSpacing(8);
    layout->addWidget(icon_);
    layout->addLayout(texts, 1);
    layout->addWidget(button_);
    layout->addWidget(copy_);
    layout->addWidget(toolButton(dismiss));
    connect(dismiss, &QAction::triggered, this, &QWidget::hide);
    connect(copy_, &QPushButton::clicked, this, [this] { QGuiApplication::clipboard()->setText(message_); });
    connect(button_, &QPushButton::clicked, this, [this] {
        const auto act = act_; // It may show another message.
        act();
    });
    hide();
}

void Banner::tell(Tone tone, const QString& message, const QString& action, std::function<void()> act) {
    constexpr qsizetype longestHeadline = 600;
    message_ = message.trimmed();
    act_ = std::move(act);
    const bool error = tone == Tone::Error;
    const bool info = tone == Tone::Info;
    const QIcon icon = info ? Theme::icon("info", &Colors::accent)
                            : Theme::icon("warning", error ? &Colors::removed : &Colors::changed);
    icon_->setPixmap(icon.pixmap(QSize(16, 16), devicePixelRatioF()));
    headline_->setText(message_.section('\n', 0, 0).left(longestHeadline));
    detail_->setText(firstLines(message_.section('\n', 1)));
    detail_->setVisible(!detail_->text().isEmpty());
    button_->setText(action);
    button_->setVisible(!action.isEmpty());
    copy_->setVisible(error);
    setStyleProperty(this, "tone", info ? "info" : (error ? "error" : "warning"));
    show();
}

} // namespace fusescope::ui
