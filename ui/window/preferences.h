#pragma once

#include "core/run/request.h"

#include <QStringList>

/// What the window remembers between starts, in QSettings.
namespace fusescope::ui::preferences {

/// The latest first, without those that are gone.
QStringList recentFiles();
void addRecentFile(const QString& path);

/// How this model was last run; the defaults if it never was.
run::Request requestFor(const QString& model);
void rememberRequest(run::Request request);

/// The user's choice, else the desktop's.
bool prefersDark();
void setPrefersDark(bool dark);

} // namespace fusescope::ui::preferences
