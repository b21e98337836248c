#pragma once

#include <QFrame>

#include <functional>

class QLabel;
class QPushButton;

namespace fusescope::ui {

/// A message across the top of the window, with at most one thing to do about it. It never blocks.
class Banner : public QFrame {
    Q_OBJECT

public:
    enum class Tone { Info, Warning, Error };

    explicit Banner(QWidget* parent = nullptr);

    /// The first line of `message` is its headline. The rest keeps its spacing, for carets and tracebacks.
    void tell(Tone tone, const QString& message, const QString& action = {}, std::function<void()> act = {});
    const QString& message() const { return message_; }

private:
    QLabel* icon_;
    QLabel* headline_;
    QLabel* detail_;
    QPushButton* button_;
    QPushButton* copy_;
    QString message_;
    std::function<void()> act_;
};

} // namespace fusescope::ui
