#pragma once

#include "core/analysis/sums/statistics.h"
#include "ui/model/document.h"

#include <QAbstractTableModel>
#include <QFont>

#include <iosfwd>

namespace fusescope::ui::tracks {

/// The rows of analysis::statistics, sorted and filtered.
class StatisticsModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column {
        Name,
        Count,
        Total,
        Self,
        Gpu,
        Share,
        Mean,
        Median,
        P95,
        P99,
        Max,
        TensorCores,
        ColumnCount
    };

    using QAbstractTableModel::QAbstractTableModel;

    void setRows(DocumentPtr document, const std::vector<analysis::Statistics>& rows);
    /// Keeps the rows whose short or full name contains the text, in any case.
    void setFilter(const QString& text);
    /// Cuts names to fit this many pixels, and keeps what tells them apart.
    void setNameRoom(const QFont& font, int width);
    const analysis::Statistics& at(int row) const { return rows_[shown_[row]].figures; }
    /// The rows shown, in their order, with full names and whole nanoseconds.
    void writeCsv(std::ostream& out) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    void sort(int column, Qt::SortOrder order) override;

private:
    struct Row {
        analysis::Statistics figures;
        QString label;
        QString tensorCores; ///< Empty for all but kernels.
        QString fitted;      ///< Empty where the view can cut the label as it likes.
    };

    std::string fullName(const Row& row) const;
    void chooseRows();
    void fitNames();

    DocumentPtr document_;
    std::vector<Row> rows_;
    std::vector<std::size_t> shown_;
    QString filter_;
    QFont nameFont_;
    int nameWidth_ = 0;
    int sortColumn_ = Share;
    Qt::SortOrder sortOrder_ = Qt::DescendingOrder;
};

} // namespace fusescope::ui::tracks
