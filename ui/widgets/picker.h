#pragma once

#include <QFrame>
#include <QIcon>

#include <functional>

class QLabel;
class QLineEdit;
class QTreeWidget;

namespace fusescope::ui {

struct Choice {
    QIcon icon;
    QString title;
    QString detail;
    QString keywords; ///< Also searched, but not shown.
    std::function<void()> act;
};

/// A pop-up list that narrows as one types: the search box and the command palette. It deletes itself.
class Picker : public QFrame {
    Q_OBJECT

public:
    Picker(QWidget* parent, const QString& prompt, std::vector<Choice> choices,
           QString noMatch = "Nothing matches");

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void narrow();
    void choose();

    std::vector<Choice> choices_;
    QString noMatch_;
    QLineEdit* query_;
    QTreeWidget* list_;
    QLabel* count_;
};

} // namespace fusescope::ui
