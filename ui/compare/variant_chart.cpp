#include "ui/compare/variant_chart.h"

#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>

namespace fusescope::ui {
namespace {

constexpr int margin = 14;
constexpr int leastRowHeight = 20;
constexpr int mostRowHeight = 44;

} // namespace

VariantChart::VariantChart() {
    setAccessibleName("Variants chart");
}

void VariantChart::setBars(std::vector<analysis::VariantSummary> variants, const Measure* measure) {
    variants_ = std::move(variants);
    measure_ = measure;
    largest_ = 0;
    nameWidth_ = captionWidth_ = 0;
    QStringList words;
    for (int variant = 0; variant < std::ssize(variants_); ++variant) {
        const QString name = qs(variants_[variant].name);
        if (const auto figure = figureOf(variant); figure && std::isfinite(figure->high))
            largest_ = std::max(largest_, std::min(figure->high, 1.5 * figure->median));
        nameWidth_ = std::clamp(fontMetrics().horizontalAdvance(name) + 2, nameWidth_, 240);
        captionWidth_ = std::max(captionWidth_, fontMetrics().horizontalAdvance(captionOf(variant)));
        words << name + ": " + captionOf(variant);
    }
    if (const auto baseline = variants_.empty() ? std::nullopt : figureOf(0); baseline && measure_->cutAt > 0)
        largest_ = std::min(largest_, measure_->cutAt * baseline->median);
    setAccessibleDescription(words.join('\n'));
    setMinimumHeight(static_cast<int>(variants_.size()) * leastRowHeight + margin);
    update();
}

void VariantChart::setSelected(int variant) {
    selected_ = variant;
    update();
}

std::optional<analysis::Estimate> VariantChart::figureOf(int variant) const {
    return measure_ ? measure_->of(variants_[variant]) : std::nullopt;
}

QString VariantChart::captionOf(int variant) const {
    const auto figure = figureOf(variant);
    if (!figure)
        return variants_[variant].problem.empty() ? "not measured" : "failed";
    const bool isNoise = measure_->isTime && variants_[variant].verdict == analysis::Verdict::WithinNoise;
    return measure_->format(figure->median) + (isNoise ? ", within noise" : "");
}

QRectF VariantChart::rowOf(int variant) const {
    const int each =
        std::clamp((height() - margin) / static_cast<int>(variants_.size()), leastRowHeight, mostRowHeight);
    return QRect(0, margin / 2 + variant * each, width(), each);
}

double VariantChart::xOf(double value) const {
    const double left = nameWidth_ + 2 * margin;
    const double room = std::max(width() - left - captionWidth_ - 2 * margin, 40.0);
    return left + room * (value > largest_ ? 1 : largest_ > 0 ? std::max(value, 0.0) / largest_ : 0);
}

QRectF VariantChart::barOf(int variant) const {
    const auto figure = figureOf(variant);
    if (!figure)
        return {};
    const QRectF row = rowOf(variant);
    return {xOf(0), row.top() + row.height() * 0.22, xOf(figure->median) - xOf(0), row.height() * 0.56};
}

void VariantChart::paintEvent(QPaintEvent*) {
    const Colors& colors = theme().colors();
    QPainter painter(this);
    painter.fillRect(rect(), colors.base);
    if (variants_.empty())
        return;
    painter.setRenderHint(QPainter::Antialiasing);
    if (selected_ >= 0)
        painter.fillRect(rowOf(selected_), blend(colors.base, colors.related, 0.6));
    const auto rule = [&](double value, Qt::PenStyle style) {
        const double x = std::floor(xOf(value)) + 0.5;
        painter.setPen(QPen(colors.edge, 1, style));
        painter.drawLine(QLineF(x, rowOf(0).top(), x, rowOf(static_cast<int>(variants_.size())).top()));
    };
    rule(0, Qt::SolidLine);
    if (const auto baseline = figureOf(0); baseline && measure_->isTime)
        rule(baseline->median, Qt::DashLine);
    for (int variant = 0; variant < std::ssize(variants_); ++variant)
        paintVariant(painter, variant);
}

void VariantChart::paintVariant(QPainter& painter, int variant) const {
    const Colors& colors = theme().colors();
    const QRectF row = rowOf(variant);
    const auto figure = figureOf(variant);
    painter.setPen(figure ? colors.text : colors.muted);
    painter.drawText(QRectF(margin, row.top(), nameWidth_, row.height()),
                     Qt::AlignRight | Qt::AlignVCenter | Qt::TextSingleLine,
                     fontMetrics().elidedText(qs(variants_[variant].name), Qt::ElideRight, nameWidth_));
    if (figure) {
        const QColor color = !std::isfinite(figure->median) ? colors.removed
                             : measure_->isTime             ? verdictColor(variants_[variant])
                                                            : colors.accent;
        painter.fillRect(barOf(variant), blend(colors.base, color, 0.55));
    }
    const double y = row.center().y();
    if (figure && figure->low < figure->high && figure->low <= largest_) {
        painter.setPen(QPen(colors.text, 1.2));
        painter.drawLine(QLineF(xOf(figure->low), y, xOf(figure->high), y));
        for (const double end : {figure->low, figure->high})
            if (end <= largest_)
                painter.drawLine(QLineF(xOf(end), y - 4, xOf(end), y + 4));
    }
    if (figure && figure->high > largest_) {
        // An arrowhead: it goes on beyond the chart.
        const double x = xOf(figure->high);
        painter.setPen(QPen(colors.text, 1.2));
        painter.drawPolyline(QPolygonF({{x - 2, y - 4}, {x + 3, y}, {x - 2, y + 4}}));
    }
    const QString caption = captionOf(variant);
    const QRectF place(xOf(figure ? figure->high : 0) + 8, row.center().y() - fontMetrics().height() / 2.0,
                       fontMetrics().horizontalAdvance(caption) + 2, fontMetrics().height());
    // The baseline's line must not strike it through.
    painter.fillRect(place, blend(colors.base, colors.related, variant == selected_ ? 0.6 : 0));
    painter.drawText(place, Qt::AlignVCenter, caption);
}

void VariantChart::mousePressEvent(QMouseEvent* event) {
    for (int variant = 0; variant < std::ssize(variants_); ++variant)
        if (rowOf(variant).contains(event->position()))
            return emit clicked(variant);
}

} // namespace fusescope::ui
