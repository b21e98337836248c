#include "ui/timeline/statistics_model.h"

#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/timeline/event_text.h"

#include <QFontMetrics>

#include <algorithm>

namespace fusescope::ui::tracks {
namespace {

using analysis::Statistics;

struct Heading {
    const char* title;
    const char* csv;
    const char* meaning;
};

constexpr std::array<Heading, StatisticsModel::ColumnCount> headings{{
    {"Name", "name", ""},
    {"Count", "count", "How many times it ran, other than inside itself"},
    {"Total", "total_ns", "Its time, with all that ran inside it"},
    {"Self", "self_ns", "Its time, without the rows that ran inside it and the executor's own work"},
    {"GPU", "gpu_ns", "The time of the kernels, copies and memsets that it launched"},
    {"Share", "share", "Of all rows' self time"},
    {"Mean", "mean_ns", "Total divided by count"},
    {"Median", "median_ns", "Half took at most this long"},
    {"p95", "p95_ns", "95% took at most this long"},
    {"p99", "p99_ns", "99% took at most this long"},
    {"Max", "max_ns", "The longest, which a click on the row selects"},
    {"Tensor cores", "tensor_cores",
     "Whether it uses them, by its counters, else its instructions, else its name"},
}};

/// Shares are in the order of self times.
std::int64_t figure(const Statistics& row, int column) {
    const std::array<std::int64_t, StatisticsModel::ColumnCount> figures{
        0,         row.count, row.totalNs, row.selfNs, row.gpuNs, row.selfNs, row.meanNs(), row.medianNs,
        row.p95Ns, row.p99Ns, row.maxNs};
    return figures.at(static_cast<std::size_t>(column));
}

} // namespace

void StatisticsModel::setRows(DocumentPtr document, const std::vector<Statistics>& rows) {
    beginResetModel();
    document_ = std::move(document);
    rows_.clear();
    for (const Statistics& row : rows) {
        const run::Event example{.node = row.node, .name = row.name, .kind = row.kind};
        rows_.push_back({row, eventLabel(*document_, example)});
        if (example.kind == run::EventKind::Kernel)
            rows_.back().tensorCores = qs(
                verdictInWords(document_->index<analysis::TensorCoreEvidence>().of(fullName(rows_.back()))));
    }
    fitNames();
    chooseRows();
    endResetModel();
}

void StatisticsModel::setNameRoom(const QFont& font, int width) {
    nameFont_ = font;
    nameWidth_ = width;
    fitNames();
    if (!shown_.empty())
        emit dataChanged(index(0, Name), index(rowCount() - 1, Name));
}

void StatisticsModel::fitNames() {
    constexpr std::size_t mostRows = 2000;
    const QFontMetrics metrics(nameFont_);
    std::vector<std::string> whole;
    std::vector<std::string> families; // Names that are cut, and begin alike, are told apart.
    for (const Row& row : rows_) {
        if (row.figures.node != 0 || whole.size() == mostRows || nameWidth_ <= 0)
            break;
        whole.push_back(row.label.toStdString());
        families.push_back(
            (metrics.horizontalAdvance(row.label) > nameWidth_ ? row.label.left(12) + "…" : row.label)
                .toStdString());
    }
    const auto differences = analysis::differingWords({whole.begin(), whole.end()}, families, " _,:<>()");
    for (std::size_t at = 0; at < differences.size(); ++at) {
        const QString words = qs(" " + join(differences[at], " "));
        const int left = std::max(nameWidth_ - metrics.horizontalAdvance(words), 40);
        rows_[at].fitted = differences[at].empty()
                               ? QString()
                               : metrics.elidedText(rows_[at].label, Qt::ElideRight, left) + words;
    }
}

void StatisticsModel::setFilter(const QString& text) {
    beginResetModel();
    filter_ = text.trimmed();
    chooseRows();
    endResetModel();
}

void StatisticsModel::sort(int column, Qt::SortOrder order) {
    beginResetModel();
    sortColumn_ = std::max(column, 0);
    sortOrder_ = order;
    chooseRows();
    endResetModel();
}

void StatisticsModel::chooseRows() {
    shown_.clear();
    for (std::size_t i = 0; i < rows_.size(); ++i)
        if (rows_[i].label.contains(filter_, Qt::CaseInsensitive) ||
            qs(fullName(rows_[i])).contains(filter_, Qt::CaseInsensitive))
            shown_.push_back(i);
    std::stable_sort(shown_.begin(), shown_.end(), [&](std::size_t first, std::size_t second) {
        const Row& a = rows_[sortOrder_ == Qt::AscendingOrder ? first : second];
        const Row& b = rows_[sortOrder_ == Qt::AscendingOrder ? second : first];
        if (sortColumn_ == TensorCores)
            return a.tensorCores < b.tensorCores;
        return sortColumn_ == Name ? a.label.compare(b.label, Qt::CaseInsensitive) < 0
                                   : figure(a.figures, sortColumn_) < figure(b.figures, sortColumn_);
    });
}

std::string StatisticsModel::fullName(const Row& row) const {
    if (row.figures.node == 0)
        return row.figures.name != 0 ? document_->trace().names[row.figures.name] : "";
    const std::string source = ir::sourceLabel(document_->program(), row.figures.node);
    return row.label.toStdString() + (source.empty() ? "" : " at " + source);
}

void StatisticsModel::writeCsv(std::ostream& out) const {
    const bool ofKernels =
        std::ranges::any_of(rows_, [](const Row& row) { return !row.tensorCores.isEmpty(); });
    for (int column = 0; column < (ofKernels ? ColumnCount : TensorCores); ++column)
        out << (column > 0 ? "," : "") << headings.at(column).csv;
    for (const std::size_t position : shown_) {
        const Row& row = rows_[position];
        out << '\n' << csvCell(fullName(row));
        const bool isTimed = !document_->run().isVirtual() ||
                             analysis::subjectOf(row.figures.kind) != analysis::Subject::Kernels;
        for (int column = Count; column < TensorCores; ++column)
            out << ','
                << (column != Count && !isTimed ? ""
                    : column == Share           ? concat(row.figures.share)
                                                : concat(figure(row.figures, column)));
        if (ofKernels)
            out << ',' << row.tensorCores.toStdString();
    }
    out << '\n';
}

int StatisticsModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(shown_.size());
}

int StatisticsModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant StatisticsModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const Row& row = rows_[shown_[index.row()]];
    const int column = index.column();
    if (role == Qt::TextAlignmentRole)
        return headerData(column, Qt::Horizontal, role);
    if (role == Qt::ToolTipRole) // In every column, since the name may have scrolled away.
        return plainTooltip(qs(fullName(row)));
    if (role != Qt::DisplayRole)
        return {};
    if (column == Name)
        return row.fitted.isEmpty() ? row.label : row.fitted;
    if (column == TensorCores)
        return row.tensorCores;
    if (column == Share)
        return qs(formatShare(row.figures.share));
    const std::int64_t value = figure(row.figures, column);
    return qs(column == Count               ? formatCount(value)
              : column == Gpu && value == 0 ? ""
                                            : formatDuration(value));
}

QVariant StatisticsModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= ColumnCount)
        return {};
    switch (role) {
    case Qt::DisplayRole:
        return (section != sortColumn_             ? ""
                : sortOrder_ == Qt::AscendingOrder ? "↑ "
                                                   : "↓ ") +
               QString(headings.at(section).title);
    case Qt::ToolTipRole:
        return headings.at(section).meaning;
    case Qt::TextAlignmentRole:
        return static_cast<int>((section == Name ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter);
    case Qt::InitialSortOrderRole:
        return static_cast<int>(section == Name ? Qt::AscendingOrder : Qt::DescendingOrder);
    default:
        return {};
    }
}

} // namespace fusescope::ui::tracks
