// The time from a click until the window is painted and idle again: on each tab, and on the first rows of
// each list that it shows.

#include "core/profiler/clock.h"
#include "core/support/text.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"

#include <QAbstractItemView>
#include <QApplication>
#include <QHeaderView>
#include <QSettings>
#include <QTabBar>
#include <QTemporaryDir>
#include <QTest>

#include <iostream>
#include <ranges>
#include <set>

using namespace fusescope;

namespace {

struct Clicker {
    void settle() {
        for (int idleChecks = 0; idleChecks < 3; idleChecks = window.isBusy() ? 0 : idleChecks + 1)
            QCoreApplication::processEvents();
    }

    void click(QWidget* widget, QPoint point, const QString& what) {
        const std::int64_t start = profiler::nowNs();
        QTest::mouseClick(widget, Qt::LeftButton, {}, point);
        settle();
        clicks.emplace_back(profiler::nowNs() - start, what.toStdString());
    }

    void clickNewLists() {
        constexpr int rows = 4;
        for (QAbstractItemView* list : window.findChildren<QAbstractItemView*>()) {
            if (!list->isVisible() || list->model() == nullptr ||
                qobject_cast<QHeaderView*>(list) != nullptr || !seen.insert(list).second)
                continue;
            for (int row = 0; row < std::min(rows, list->model()->rowCount()) && list->isVisible(); ++row)
                click(list->viewport(), list->visualRect(list->model()->index(row, 0)).center(),
                      QString("Row %1 of %2").arg(row + 1).arg(list->accessibleName()));
        }
    }

    ui::MainWindow window;
    std::set<QAbstractItemView*> seen;
    std::vector<std::pair<std::int64_t, std::string>> clicks;
};

} // namespace

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    const QTemporaryDir preferences;
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, preferences.path());
    ui::theme().apply(false);
    Clicker user;
    user.window.resize(1366, 768);
    user.window.show();
    user.window.opener().open(QApplication::arguments().mid(1));
    QTest::qWait(200);
    user.settle();
    if (!user.window.selection().document())
        return 1;
    for (QTabBar* tabs : user.window.findChildren<QTabBar*>())
        for (int tab = 0; tab < tabs->count(); ++tab)
            if (tabs->isVisible() && tabs->isTabVisible(tab)) {
                user.click(tabs, tabs->tabRect(tab).center(), "The tab " + tabs->tabText(tab));
                user.clickNewLists();
            }
    std::ranges::sort(user.clicks, std::greater());
    std::cout << user.clicks.size() << " clicks, whose median takes "
              << formatDuration(user.clicks.at(user.clicks.size() / 2).first)
              << ". The target is 50 ms, and the slowest are:\n";
    for (const auto& [ns, what] : user.clicks | std::views::take(6))
        std::cout << "  " << formatDuration(ns) << ": " << what << '\n';
}
