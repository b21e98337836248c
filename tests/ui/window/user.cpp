#include "tests/ui/window/user.h"

#include "ui/graph/graph_pane.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/theme.h"
#include "ui/window/workspace.h"

#include <QAbstractButton>
#include <QAbstractItemView>
#include <QApplication>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QSettings>
#include <QTabBar>
#include <QTest>
#include <QTextBlock>
#include <QTextBrowser>

namespace fusescope::testing {
namespace {

void require(bool condition, const QString& otherwise) {
    if (!condition)
        qFatal("%s", qPrintable(otherwise));
}

QWidget& front(QWidget& window) {
    if (QWidget* popup = QApplication::activePopupWidget())
        return *popup;
    return QApplication::activeModalWidget() ? *QApplication::activeModalWidget() : window;
}

} // namespace

User::User() {
    QApplication::setOrganizationName("fusescope-tests");
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, folder_.path());
    ui::theme().apply(false);
    window_ = std::make_unique<ui::MainWindow>();
    window_->resize(1600, 1000);
    window_->show();
    require(QTest::qWaitForWindowActive(window_.get()), "The window did not open");
}

void User::settle() {
    int idleChecks = 0;
    const auto idle = [&] {
        idleChecks = window_->isBusy() ? 0 : idleChecks + 1;
        return idleChecks > 3;
    };
    require(QTest::qWaitFor(idle, 300'000), "The window stayed busy");
    // No window manager is there to hand the keyboard back after a dialog.
    if (!QApplication::activePopupWidget() && !front(*window_).isActiveWindow()) {
        front(*window_).activateWindow();
        require(QTest::qWaitForWindowActive(&front(*window_)), "The window did not get the keyboard");
    }
}

void User::drop(const QString& path) {
    QMimeData files;
    files.setUrls({QUrl::fromLocalFile(path)});
    QDragEnterEvent enter({50, 200}, Qt::CopyAction, &files, Qt::LeftButton, {});
    QApplication::sendEvent(window_.get(), &enter);
    require(enter.isAccepted(), "The window refused the drop");
    QDropEvent release({50, 200}, Qt::CopyAction, &files, Qt::LeftButton, {});
    QApplication::sendEvent(window_.get(), &release);
}

void User::press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
    QWidget& top = front(*window_);
    QTest::keyClick(top.focusWidget() ? top.focusWidget() : &top, key, modifiers);
    settle();
}

void User::type(const QString& text) {
    QTest::keyClicks(front(*window_).focusWidget(), text);
}

void User::fill(const QString& field, const QString& text) {
    auto& edit = see<QLineEdit>(field);
    clickAt(edit, edit.rect().center());
    press(Qt::Key_A, Qt::ControlModifier);
    press(Qt::Key_Delete);
    type(text);
}

void User::click(const QString& button, bool waits) {
    for (QAbstractButton* each : front(*window_).findChildren<QAbstractButton*>())
        if (each->isVisible() && each->isEnabled() &&
            (each->text() == button || each->objectName() == button))
            return waits ? clickAt(*each, {std::min(each->width() / 2, 30), each->height() / 2})
                         : QTest::mouseClick(each, Qt::LeftButton);
    require(false, "No button can be clicked that is called " + button);
}

void User::clickTab(const QString& title) {
    for (QTabBar* tabs : window_->findChildren<QTabBar*>())
        for (int tab = 0; tab < tabs->count(); ++tab)
            if (tabs->isVisible() && tabs->isTabVisible(tab) && tabs->tabText(tab) == title)
                return clickAt(*tabs, tabs->tabRect(tab).center());
    require(false, "No tab is called " + title);
}

void User::clickRow(const QString& list, const QString& text) {
    auto& view = see<QAbstractItemView>(list);
    const QModelIndexList rows = view.model()->match(view.model()->index(0, 0), Qt::DisplayRole, text, 1,
                                                     Qt::MatchContains | Qt::MatchRecursive);
    require(!rows.isEmpty(), list + " has no row with " + text + " among: " + rowsOf(list).join(" | "));
    view.scrollTo(rows.front());
    clickAt(*view.viewport(), view.visualRect(rows.front()).center());
}

void User::clickLine(const QString& view, const QString& text) {
    auto& code = see<ui::CodeView>(view);
    const QTextBlock line = code.document()->find(text).block();
    require(line.isValid(), view + " has no line with " + text);
    code.reveal(line.blockNumber());
    clickAt(*code.viewport(), code.cursorRect(QTextCursor(line)).center() + QPoint(8, 0));
}

void User::clickLink(const QString& view, const QString& text) {
    auto& page = see<QTextBrowser>(view);
    QTextCursor link = page.document()->find(text);
    while (!link.isNull() && !link.charFormat().isAnchor())
        link = page.document()->find(text, link);
    require(!link.isNull(), view + " has no link with " + text + " in: " + page.toPlainText());
    link.setPosition(link.selectionStart() + 1);
    page.setTextCursor(link);
    clickAt(*page.viewport(), page.cursorRect(link).center());
}

void User::clickNode(ui::GraphPane& pane, ir::NodeId node, bool twice) {
    const QRect box = pane.nodeRect(node);
    const QPoint point(box.center().x(), box.top() + std::min(box.height() / 2, 6));
    require(box.isValid() && pane.rect().contains(point), QString("Node %1 is not in view").arg(node));
    clickAt(pane, point, twice);
}

void User::clickEvent(run::EventId event) {
    ui::tracks::TrackView& tracks = *window_->workspace().timeline().tracks();
    tracks.reveal(event);
    settle();
    clickAt(*tracks.viewport(), tracks.rectOf(event).center());
}

void User::choose(const QString& list, const QString& text) {
    auto& combo = see<QComboBox>(list);
    const int wanted = combo.findText(text, Qt::MatchContains);
    require(wanted >= 0, list + " does not offer " + text);
    combo.setFocus();
    for (int left = combo.count(); left > 0 && combo.currentIndex() != wanted; --left)
        press(combo.currentIndex() < wanted ? Qt::Key_Down : Qt::Key_Up);
}

void User::chooseFile(const QString& path) {
    auto& name = see<QLineEdit>("fileNameEdit");
    name.setText(path); // Typing would bring up a list of completions.
    QTest::keyClick(&name, Qt::Key_Return);
    settle();
}

void User::picture(const QString& name) {
    QWidget* dialog = QApplication::activeModalWidget();
    if (const QString folder = qEnvironmentVariable("FUSESCOPE_PICTURES"); !folder.isEmpty())
        (dialog ? dialog : &window())->grab().save(folder + '/' + name + ".png");
}

QString User::textOf(const QString& name) {
    const QWidget& widget = find(name, QWidget::staticMetaObject);
    const QVariant plain = widget.property("plainText");
    return plain.isValid() ? plain.toString() : widget.property("text").toString();
}

QStringList User::rowsOf(const QString& list) {
    const QAbstractItemModel& model = *see<QAbstractItemView>(list).model();
    QStringList rows;
    for (const QModelIndex& row :
         model.match(model.index(0, 0), Qt::DisplayRole, "", -1, Qt::MatchContains | Qt::MatchRecursive))
        rows << row.data().toString();
    return rows;
}

QString User::markedLines(const QString& view) {
    const auto& code = see<ui::CodeView>(view);
    QStringList lines;
    for (const int row : code.selectedRows())
        lines << code.lines().at(row).text.trimmed();
    return lines.join('\n');
}

QWidget& User::find(const QString& name, const QMetaObject& type) {
    const QList<QWidget*> all = front(*window_).findChildren<QWidget*>();
    const auto found = std::find_if(all.begin(), all.end(), [&](const QWidget* each) {
        return each->isVisible() && type.cast(each) &&
               (each->objectName() == name || each->accessibleName() == name);
    });
    require(found != all.end(), "Nothing on screen is called " + name);
    return **found;
}

/// Through the window, so that the click goes to whatever is really there.
void User::clickAt(QWidget& widget, QPoint point, bool twice) {
    QWindow* top = widget.window()->windowHandle();
    if (twice)
        QTest::mouseDClick(top, Qt::LeftButton, {}, widget.mapTo(widget.window(), point));
    else
        QTest::mouseClick(top, Qt::LeftButton, {}, widget.mapTo(widget.window(), point));
    settle();
}

} // namespace fusescope::testing
