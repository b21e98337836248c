#include "ui/window/preferences.h"

#include "core/inputs/spec.h"
#include "core/inputs/strategy.h"
#include "ui/plain_text.h"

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

std::vector<inputs::StrategyStep> strategyFrom(const std::string& text) {
    try {
        return text.empty() ? std::vector<inputs::StrategyStep>() : inputs::parseStrategy(text);
    } catch (const inputs::SpecError&) {
        return {}; // The settings file was edited by hand.
    }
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

sessions::CaptureRequest requestFor(const QString& model) {
    QSettings saved;
    saved.beginGroup(groupOf(model));
    const auto text = [&](const char* key, const std::string& otherwise = {}) {
        return saved.value(key, qs(otherwise)).toString().toStdString();
    };
    sessions::CaptureRequest request;
    inputs::CaptureSettings& settings = request.settings;
    settings.model = model.toStdString();
    settings.method = text("method");
    settings.device = text("device", settings.device);
    settings.executor = text("executor", settings.executor);
    settings.strategy = strategyFrom(text("strategy"));
    settings.profiledRuns = saved.value("profiledRuns").toInt();
    settings.backward = saved.value("backward").toBool();
    settings.architecture = text("architecture");
    settings.libraries = fromList(saved.value("libraries"));
    request.remote = text("remote");
    request.launcher = text("launcher");
    request.remoteFusescope = text("remoteFusescope");
    if (saved.value("skipsVerifying").toBool())
        request.verify = false;
    request.expect = text("expect");
    request.variants = fromList(saved.value("variants"));
    request.inputs = fromList(saved.value("inputs"));
    if (const int runs = saved.value("runs").toInt(); runs > 0)
        request.runs = runs;
    return request;
}

void rememberRequest(const sessions::CaptureRequest& request) {
    const inputs::CaptureSettings& settings = request.settings;
    QSettings saved;
    saved.beginGroup(groupOf(qs(settings.model)));
    saved.setValue("method", qs(settings.method));
    saved.setValue("device", qs(settings.device));
    saved.setValue("executor", qs(settings.executor));
    saved.setValue("strategy", qs(inputs::printStrategy(settings.strategy)));
    saved.setValue("profiledRuns", settings.profiledRuns);
    saved.setValue("backward", settings.backward);
    saved.setValue("architecture", qs(settings.architecture));
    saved.setValue("libraries", toList(settings.libraries));
    // Not saveIo: opening a model must not replace files.
    saved.setValue("skipsVerifying", request.verify == false);
    const QFileInfo expect(qs(request.expect.string())); // One that is not here is the remote host's.
    saved.setValue("expect", expect.exists() ? expect.absoluteFilePath() : expect.filePath());
    saved.setValue("remote", qs(request.remote));
    saved.setValue("launcher", qs(request.launcher));
    saved.setValue("remoteFusescope", qs(request.remoteFusescope));
    saved.setValue("variants", toList(request.variants));
    saved.setValue("inputs", toList(request.inputs));
    saved.setValue("runs", request.runs.value_or(0));
}

bool prefersDark() {
    const bool desktop = QGuiApplication::palette().window().color().lightness() < 128;
    return QSettings().value("dark", desktop).toBool();
}

void setPrefersDark(bool dark) {
    QSettings().setValue("dark", dark);
}

} // namespace fusescope::ui::preferences
