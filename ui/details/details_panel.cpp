#include "ui/details/details_panel.h"

#include "core/ir/passes.h"
#include "ui/details/details.h"
#include "ui/model/notes.h"
#include "ui/widgets/article_view.h"
#include "ui/widgets/controls.h"

namespace fusescope::ui {

DetailsPanel::DetailsPanel(Selection& selection, const Notes& notes)
    : Panel(selection), notes_(notes), view_(new ArticleView) {
    view_->setAccessibleName("Details");
    stack(this, {view_});
    connect(&notes, &Notes::changed, this, &DetailsPanel::refresh);
    connect(view_, &ArticleView::followed, this, &DetailsPanel::followed);
}

void DetailsPanel::follow() {
    const Selection& chosen = selection();
    Article article;
    if (chosen.call() && (chosen.latest() == Selection::Call || (!chosen.node() && !chosen.eventId()))) {
        details::describeCall(article, document(), chosen.call());
    } else if (chosen.eventId() && document().trace().events[chosen.eventId()].kind != run::EventKind::Node) {
        details::describeEvent(article, document(), chosen.eventId());
    } else if (chosen.node()) {
        for (const run::Note& note : notes_.shown())
            if (chosen.isRelated(note.node)) {
                article.paragraph(html::strong("Note: ") + note.text);
                article.rule();
            }
        details::describeNode(article, document(), chosen.node(), chosen.plan(), chosen.call());
    } else {
        if (ir::isFromDynamo(document().program()) && chosen.plan()) {
            details::describePlan(article, document(), chosen.plan());
            article.rule();
        }
        details::describeRun(article, document());
    }
    view_->setArticle(article);
}

} // namespace fusescope::ui
