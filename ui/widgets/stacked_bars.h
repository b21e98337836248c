#pragma once

#include "ui/widgets/article.h"

#include <vector>

class QLabel;
class QModelIndex;
class QTreeWidget;
class QTreeWidgetItem;

/// A list with a stacked bar in each row, and its legend.
namespace fusescope::ui::bars {

enum Column { Label, Time, Stack, Remark };

struct Piece {
    double share = 0; ///< Of the row's width.
    QRgb color = 0;
};

QTreeWidget* makeList(const QString& name);
QLabel* makeLegend();
/// A summary's label is bold.
QTreeWidgetItem* addRow(QTreeWidget* list, const QString& label, std::int64_t ns,
                        const std::vector<Piece>& pieces, const QString& remark, bool isSummary);
/// Where each piece of a cell's bar is.
std::vector<QRectF> piecesOf(const QRect& cell, const QModelIndex& index);
/// One entry of a legend.
Html key(const QString& label, QRgb color);

} // namespace fusescope::ui::bars
