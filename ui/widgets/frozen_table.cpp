#include "ui/widgets/frozen_table.h"

#include <QHeaderView>
#include <QScrollBar>

namespace fusescope::ui {

void FrozenTable::freezeFirstColumn() {
    column_ = new QTableView(this);
    column_->setObjectName("Frozen column");
    column_->setModel(model());
    column_->setSelectionModel(selectionModel());
    column_->setSelectionBehavior(selectionBehavior());
    column_->setSelectionMode(selectionMode());
    column_->setFocusPolicy(Qt::NoFocus);
    column_->setShowGrid(false);
    column_->setWordWrap(false);
    column_->setAutoScroll(false);
    column_->setTextElideMode(textElideMode());
    column_->setFont(font());
    column_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    column_->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    column_->horizontalHeader()->setHighlightSections(false);
    column_->verticalHeader()->hide();
    column_->verticalHeader()->setMinimumSectionSize(verticalHeader()->minimumSectionSize());
    column_->verticalHeader()->setDefaultSectionSize(verticalHeader()->defaultSectionSize());
    connect(column_->verticalScrollBar(), &QScrollBar::valueChanged, verticalScrollBar(),
            &QScrollBar::setValue);
    connect(column_, &QTableView::activated, this, &QTableView::activated);
    placeColumn();
}

void FrozenTable::updateGeometries() {
    QTableView::updateGeometries();
    placeColumn();
}

void FrozenTable::scrollContentsBy(int dx, int dy) {
    QTableView::scrollContentsBy(dx, dy);
    placeColumn();
}

void FrozenTable::placeColumn() {
    if (column_ == nullptr)
        return;
    column_->setVisible(horizontalScrollBar()->value() > 0);
    if (column_->isHidden())
        return;
    column_->setColumnWidth(0, columnWidth(0));
    column_->setGeometry(frameWidth(), frameWidth(), columnWidth(0),
                         horizontalHeader()->height() + viewport()->height());
    column_->verticalScrollBar()->setValue(verticalScrollBar()->value());
}

} // namespace fusescope::ui
