#include "ui/panels/findings_panel.h"

#include "core/support/text.h"
#include "ui/panels/call_states.h"
#include "ui/panels/details/pages.h"
#include "ui/panels/naming.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/page_view.h"

namespace fusescope::ui {
namespace {

void summarize(Page& page, const Document& document) {
    const ir::Program& program = document.program();
    const auto& states = document.index<CallStates>();
    if (document.trace().calls.empty()) {
        page.paragraph(html::muted("This is the model as it was saved. It has not run."));
        return;
    }
    std::size_t ops = 0;
    for (const ir::Group& group : program.groups)
        ops += group.ops.size();
    page.paragraph(html::icon(Role::Group) +
                   (program.groups.empty() ? Html("Nothing was fused")
                                           : html::link(Target::Node, program.groups[1].node,
                                                        plural(program.groups.size(), "fusion group")) +
                                                 " with " + plural(static_cast<std::int64_t>(ops), "op")));
    std::vector<profiler::CallId> failing;
    for (profiler::CallId call = 1; call <= document.trace().calls.size(); ++call)
        if (!states.failures(call).empty())
            failing.push_back(call);
    if (!program.guards.empty())
        page.paragraph(html::icon(Role::Guard) +
                       (failing.empty()
                            ? Html("No guard failed")
                            : "Guards failed in " + html::link(Target::Call, failing.front(),
                                                               plural(std::ssize(failing), "call"))));
    page.paragraph(html::icon(Role::Profile) +
                   (states.settledAt() ? "Settles at " + html::link(Target::Call, states.settledAt(),
                                                                    concat("call ", states.settledAt()))
                                       : Html("Had not settled by the last call")));
}

} // namespace

FindingsPanel::FindingsPanel(Selection& selection) : Panel(selection), view_(new PageView) {
    view_->setAccessibleName("Findings");
    stack(this, {view_});
    connect(view_, &PageView::followed, this, &FindingsPanel::followed);
}

void FindingsPanel::rebuild() {
    Page page;
    if (program().passes.empty())
        details::describeRun(page, document());
    else
        summarize(page, document());
    view_->setPage(page);
}

} // namespace fusescope::ui
