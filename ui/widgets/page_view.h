#pragma once

#include "ui/widgets/page.h"

#include <QTextBrowser>

namespace fusescope::ui {

/// Shows a Page. It loads nothing but our icons, and follows no link by itself.
class PageView : public QTextBrowser {
    Q_OBJECT

public:
    explicit PageView(QWidget* parent = nullptr);

    void setPage(const Page& page);
    QVariant loadResource(int type, const QUrl& name) override;

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);
};

} // namespace fusescope::ui
