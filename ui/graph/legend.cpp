#include "ui/graph/legend.h"

#include "core/layout/draw.h"
#include "ui/graph/graph_view.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QPainter>

#include <array>

namespace fusescope::ui {

Legend::Legend(GraphView& view, QWidget* parent) : QWidget(parent), view_(view) {
    setAccessibleName(tr("Legend"));
    connect(&view, &GraphView::pictureChanged, this, &Legend::collect);
}

void Legend::setCostName(const QString& name) {
    costName_ = name;
    update();
}

void Legend::collect() {
    using layout::ItemKind;
    entries_.clear();
    std::array<bool, 6> roles{};
    std::array<bool, 5> changes{};
    const std::vector<ir::Change>& own = view_.picture().marks.changes.own;
    for (layout::ItemId item = 1; view_.scene() && item < view_.scene()->outline().size(); ++item) {
        const layout::Item& shown = view_.scene()->outline()[item];
        const Role role = shown.groups > 0                   ? Role::Group
                          : shown.kind == ItemKind::Guard    ? Role::Guard
                          : shown.kind == ItemKind::Fallback ? Role::Fallback
                          : shown.kind == ItemKind::Break    ? Role::Break
                          : shown.kind == ItemKind::Profile  ? Role::Profile
                                                             : Role::Op;
        roles.at(static_cast<std::size_t>(role)) = true;
        changes.at(own.empty() ? 0 : static_cast<std::size_t>(own[item])) = true;
    }
    if (!own.empty() && view_.picture().marks.changes.inside[0] > 0)
        changes.at(static_cast<std::size_t>(ir::Change::Changed)) = true;
    for (const Role role : {Role::Profile, Role::Guard, Role::Group, Role::Fallback, Role::Break})
        if (roles.at(static_cast<std::size_t>(role)))
            entries_.push_back({Theme::name(role), theme().icon(role)});
    const std::array names{QString(), tr("Added"), tr("Removed"), tr("Changed"), tr("Moved")};
    for (const ir::Change change :
         {ir::Change::Added, ir::Change::Removed, ir::Change::Changed, ir::Change::Moved})
        if (changes.at(static_cast<std::size_t>(change)))
            entries_.push_back({names.at(static_cast<std::size_t>(change)),
                                {},
                                qs(layout::symbolOf(change)),
                                layout::badgeLook(change, view_.colors())});

    QStringList lines;
    for (const Entry& entry : entries_)
        if (!entry.symbol.isEmpty())
            lines << entry.symbol + " " + entry.text;
    lines << tr("Faded boxes did not run. A dashed line follows a change in place.");
    setToolTip(plainTooltip(lines.join('\n')));
    update();
}

/// Returns where it ended.
int Legend::paintCosts(QPainter& painter) const {
    const layout::Marks& marks = view_.picture().marks;
    if (marks.costs.empty())
        return 0;
    const QString start =
        marks.costliest > 0 ? costName_ + "  0" : tr("%1: none in this graph").arg(costName_);
    painter.drawText(rect(), Qt::AlignVCenter, start);
    const QRect ramp(painter.fontMetrics().horizontalAdvance(start) + 5, height() / 2 - 4, 56, 8);
    if (marks.costliest <= 0)
        return ramp.left() + 10;
    for (int x = 0; x < ramp.width(); ++x)
        painter.fillRect(ramp.left() + x, ramp.top(), 1, ramp.height(),
                         theme().heat((x + 1.0) / ramp.width()));
    const QString end = qs(marks.formatCost(marks.costliest));
    painter.drawText(rect().adjusted(ramp.right() + 6, 0, 0, 0), Qt::AlignVCenter, end);
    return ramp.right() + painter.fontMetrics().horizontalAdvance(end) + 20;
}

void Legend::paintEvent(QPaintEvent* /*event*/) {
    constexpr int swatch = 16;
    QPainter painter(this);
    QFont small = Theme::font();
    small.setPixelSize(11);
    painter.setFont(small);
    painter.setPen(theme().colors().muted);
    int x = paintCosts(painter);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const Entry& entry : entries_) {
        const int length = swatch + 3 + painter.fontMetrics().horizontalAdvance(entry.text);
        if (x + length > width())
            break;
        const QRect box(x, (height() - swatch) / 2, swatch, swatch);
        entry.icon.paint(&painter, box);
        if (!entry.symbol.isEmpty()) {
            painter.setPen(QColor(entry.look.stroke));
            painter.setBrush(QColor(entry.look.fill));
            painter.drawEllipse(box.adjusted(2, 2, -2, -2));
            painter.setPen(QColor(entry.look.text));
            painter.drawText(box.translated(0, -1), Qt::AlignCenter, entry.symbol);
        }
        painter.setPen(theme().colors().muted);
        painter.drawText(rect().adjusted(x + swatch + 3, 0, 0, 0), Qt::AlignVCenter, entry.text);
        x += length + 9;
    }
}

} // namespace fusescope::ui
