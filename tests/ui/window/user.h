#pragma once

#include "ui/window/main_window.h"

#include <QTemporaryDir>

namespace fusescope::ui {
class GraphPane;
} // namespace fusescope::ui

namespace fusescope::testing {

/// A fresh window with blank preferences, worked by mouse and keyboard alone. What is not on screen cannot
/// be used: asking for it ends the test with a failure.
class User {
public:
    User();

    /// Waits until nothing is being captured, read or laid out.
    void settle();
    void drop(const QString& path);
    /// To whichever widget has the keyboard.
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    void type(const QString& text);
    /// Replaces a field's text.
    void fill(const QString& field, const QString& text);
    /// A button, by its text or name. Without `waits`, what it starts may still be going on.
    void click(const QString& button, bool waits = true);
    void clickTab(const QString& title);
    /// The first row whose text holds `text`.
    void clickRow(const QString& list, const QString& text);
    void clickLine(const QString& view, const QString& text);
    void clickLink(const QString& view, const QString& text);
    void clickNode(ui::GraphPane& pane, ir::NodeId node, bool twice = false);
    void clickEvent(run::EventId event);
    /// Presses the arrow keys in a drop-down list until it shows `text`.
    void choose(const QString& list, const QString& text);
    /// Answers the file dialog that is open.
    void chooseFile(const QString& path);

    /// By object name or accessible name.
    template <class Widget>
    Widget& see(const QString& name) {
        return dynamic_cast<Widget&>(find(name, Widget::staticMetaObject));
    }
    /// Of a label, a field or a page.
    QString textOf(const QString& name);
    QStringList rowsOf(const QString& list);
    /// The lines that a code view marks as selected.
    QString markedLines(const QString& view);

    /// Leaves a screenshot in the folder that FUSESCOPE_PICTURES names, if it names one.
    void picture(const QString& name);

    ui::Selection& selection() { return window().selection(); }
    const ui::Document& document() { return *selection().document(); }
    ui::MainWindow& window() { return *window_; }
    QString path(const QString& name) const { return folder_.filePath(name); }

private:
    QWidget& find(const QString& name, const QMetaObject& type);
    void clickAt(QWidget& widget, QPoint point, bool twice = false);

    QTemporaryDir folder_;
    std::unique_ptr<ui::MainWindow> window_;
};

/// Shows the text when it fails.
#define VERIFY_CONTAINS(text, part) QVERIFY2(QString(text).contains(part), qPrintable(text))

} // namespace fusescope::testing
