#include "ui/widgets/article_view.h"

namespace fusescope::ui {

ArticleView::ArticleView(QWidget* parent) : QTextBrowser(parent) {
    setOpenLinks(false);
    document()->setDocumentMargin(12);
    // Queued, since following a link may replace the page that is handling the click.
    connect(
        this, &QTextBrowser::anchorClicked, this,
        [this](const QUrl& url) {
            emit followed(static_cast<Target>(url.path().section('/', 0, 0).toInt()),
                          url.path().section('/', 1, 1).toInt());
        },
        Qt::QueuedConnection);
}

void ArticleView::setArticle(const Article& article) {
    setHtml(article.markup());
}

QVariant ArticleView::loadResource(int, const QUrl& name) {
    const QIcon icon =
        name.scheme() == "role"
            ? theme().icon(static_cast<Role>(name.path().toInt()))
            : Theme::icon(name.path(), name.path() == "warning" ? &Colors::changed : &Colors::muted);
    return icon.pixmap(QSize(15, 15), devicePixelRatioF());
}

} // namespace fusescope::ui
