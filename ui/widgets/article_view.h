#pragma once

#include "ui/widgets/article.h"

#include <QTextBrowser>

namespace fusescope::ui {

/// Shows a Page. It loads nothing but our icons, and follows no link by itself.
class ArticleView : public QTextBrowser {
    Q_OBJECT

public:
    explicit ArticleView(QWidget* parent = nullptr);

    void setArticle(const Article& article);
    QVariant loadResource(int type, const QUrl& name) override;

signals:
    void followed(fusescope::ui::Target target, fusescope::Id id);
};

} // namespace fusescope::ui
