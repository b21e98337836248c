#include "ui/window/preferences.h"

#include "core/inputs/spec.h"
#include "core/run/options.h"
#include "ui/model/plain_text.h"

#include <QCryptographicHash>
#include <QFileInfo>
#include <QGuiApplication>
#include <QPalette>
#include <QSettings>

namespace fusescope::ui::preferences {
namespace {

QString groupOf(const QString& model) {
    const QByteArray path = QFileInfo(model).absoluteFilePath().toUtf8();
    return "models/" + QCryptographicHash::hash(path, QCryptographicHash::Sha1).toHex();
}

QStringList toList(const std::vector<std::string>& texts) {
    QStringList list;
    for (const std::string& text : texts)
        list << qs(text);
    return list;
}

std::vector<std::string> fromList(const QVariant& list) {
    std::vector<std::string> texts;
    for (const QString& text : list.toStringList())
        texts.push_back(text.toStdString());
    return texts;
}

/// Opening a model again must not replace files, take long to verify, or be cut short.
bool isRemembered(const run::Option& option) {
    return option.flag != "--save-io" && option.flag != "--verify" && option.flag != "--timeout";
}

} // namespace

QStringList recentFiles() {
    QStringList files = QSettings().value("recentFiles").toStringList();
    files.removeIf([](const QString& path) { return !QFileInfo::exists(path); });
    return files;
}

void addRecentFile(const QString& path) {
    constexpr int most = 8;
    QStringList files = recentFiles();
    files.prepend(QFileInfo(path).absoluteFilePath());
    files.removeDuplicates();
    QSettings().setValue("recentFiles", files.mid(0, most));
}

run::Request requestFor(const QString& model) {
    QSettings saved;
    run::Request request{.settings = {.target = run::Target::parse(model.toStdString())}};
    run::Target& target = request.settings.target;
    saved.beginGroup(groupOf(qs(target.path)));
    const std::string entry = saved.value("entry").toString().toStdString();
    if (!target.entry.empty() && target.entry != entry)
        return request; // What is remembered is of another model in the same file.
    target.entry = entry;
    for (const run::Option& option : run::captureOptions()) {
        try {
            option.set(request, fromList(saved.value(qs(option.flag))));
        } catch (const UserError&) {
            continue; // The settings file was edited by hand.
        }
    }
    return request;
}

void rememberRequest(run::Request request) {
    // One that is not here is the remote host's.
    if (std::error_code ignored; std::filesystem::exists(request.expect, ignored))
        request.expect = std::filesystem::absolute(request.expect);
    if (request.runs == 0)
        request.runs.reset();
    QSettings saved;
    saved.beginGroup(groupOf(qs(request.settings.target.path)));
    saved.remove("");
    saved.setValue("entry", qs(request.settings.target.entry));
    for (const run::Option& option : run::captureOptions())
        if (const run::Option::Values values = option.get(request); !values.empty() && isRemembered(option))
            saved.setValue(qs(option.flag), toList(values));
}

bool prefersDark() {
    const bool desktop = QGuiApplication::palette().window().color().lightness() < 128;
    return QSettings().value("dark", desktop).toBool();
}

void setPrefersDark(bool dark) {
    QSettings().setValue("dark", dark);
}

} // namespace fusescope::ui::preferences
