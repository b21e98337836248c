#pragma once

#include "ui/compare/measures.h"

#include <QWidget>

namespace fusescope::ui {

/// One measure as a bar for each variant, from zero, with its confidence interval.
class VariantChart : public QWidget {
    Q_OBJECT

public:
    VariantChart();

    /// `measure` may be null, for no bars.
    void setBars(std::vector<analysis::VariantSummary> variants, const Measure* measure);
    void setSelected(int variant);
    /// Empty for a variant without the figure.
    QRectF barOf(int variant) const;

signals:
    void clicked(int variant);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    std::optional<analysis::Estimate> figureOf(int variant) const;
    QString captionOf(int variant) const;
    QRectF rowOf(int variant) const;
    double xOf(double value) const;
    void paintVariant(QPainter& painter, int variant) const;

    std::vector<analysis::VariantSummary> variants_;
    const Measure* measure_ = nullptr;
    int selected_ = -1;
    double largest_ = 0;
    int nameWidth_ = 0;
    int captionWidth_ = 0;
};

} // namespace fusescope::ui
