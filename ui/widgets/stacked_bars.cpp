#include "ui/widgets/stacked_bars.h"

#include "core/support/text.h"
#include "ui/widgets/controls.h"

#include <QHeaderView>
#include <QPainter>
#include <QTreeWidget>

namespace fusescope::ui::bars {
namespace {

constexpr int sharesRole = Qt::UserRole;
constexpr int colorsRole = Qt::UserRole + 1;

void paintStack(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) {
    const QVariantList colors = index.data(colorsRole).toList();
    for (int at = 0; const QRectF& piece : piecesOf(option.rect, index))
        painter.fillRect(piece, QColor::fromRgb(colors[at++].toUInt()));
}

} // namespace

QTreeWidget* makeList(const QString& name) {
    QTreeWidget* list = columnTree(name, {"", "", "", ""});
    list->setHeaderHidden(true);
    list->header()->setSectionResizeMode(Label, QHeaderView::ResizeToContents);
    list->header()->setSectionResizeMode(Stack, QHeaderView::Stretch);
    decorateColumn(list, Stack, paintStack);
    return list;
}

QLabel* makeLegend() {
    auto* legend = new QLabel;
    legend->setTextFormat(Qt::RichText);
    legend->setWordWrap(true);
    legend->setContentsMargins(8, 3, 8, 4);
    return legend;
}

QTreeWidgetItem* addRow(QTreeWidget* list, const QString& label, std::int64_t ns,
                        const std::vector<Piece>& pieces, const QString& remark, bool isSummary) {
    auto* row = new QTreeWidgetItem(list, {label.left(60), qs(formatDuration(ns)), {}, remark});
    QVariantList shares;
    QVariantList colors;
    for (const Piece& piece : pieces) {
        shares << piece.share;
        colors << piece.color;
    }
    row->setData(Stack, sharesRole, shares);
    row->setData(Stack, colorsRole, colors);
    row->setTextAlignment(Time, Qt::AlignRight | Qt::AlignVCenter);
    QFont weight = list->font();
    weight.setWeight(isSummary ? QFont::DemiBold : QFont::Normal);
    row->setFont(Label, weight);
    return row;
}

std::vector<QRectF> piecesOf(const QRect& cell, const QModelIndex& index) {
    const QRectF room = cell.adjusted(10, 3, -10, -3);
    std::vector<QRectF> pieces;
    for (const QVariant& share : index.data(sharesRole).toList())
        pieces.emplace_back(pieces.empty() ? room.left() : pieces.back().right(), room.top(),
                            share.toDouble() * room.width(), room.height());
    return pieces;
}

Html key(const QString& label, QRgb color) {
    return html::colored("■", QColor::fromRgb(color)) +
           html::muted(QString(" %1").arg(label).replace(' ', QChar::Nbsp) + "   ");
}

} // namespace fusescope::ui::bars
