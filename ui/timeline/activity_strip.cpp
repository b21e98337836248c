#include "ui/timeline/activity_strip.h"

#include "ui/timeline/track_view.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace fusescope::ui::tracks {
namespace {

void paintActivity(QPainter& painter, const std::vector<float>& bins, const QRect& area,
                   const QColor& color) {
    const auto width = static_cast<std::size_t>(area.width());
    for (std::size_t x = 0; x < width && !bins.empty(); ++x) {
        const std::size_t first = x * bins.size() / width;
        const std::size_t last = std::max(first + 1, (x + 1) * bins.size() / width);
        const float share = std::min(1.0F, *std::max_element(bins.data() + first, bins.data() + last));
        const int height = static_cast<int>(std::ceil(share * static_cast<float>(area.height())));
        painter.fillRect(area.left() + static_cast<int>(x), area.bottom() + 1 - height, 1, height, color);
    }
}

} // namespace

ActivityStrip::ActivityStrip(TrackView& tracks) : tracks_(tracks) {
    setAccessibleName("Timeline overview");
    setToolTip("The whole run: the host's activity in grey, the GPU's in blue. Click or drag to go there.");
    setFixedHeight(22);
    setMinimumWidth(60);
    setCursor(Qt::PointingHandCursor);
    connect(&tracks, &TrackView::viewChanged, this, qOverload<>(&QWidget::update));
}

double ActivityStrip::nsPerPixel() const {
    return static_cast<double>(tracks_.scene().index->end() - tracks_.scene().index->start()) / width();
}

int ActivityStrip::xOf(double time) const {
    const double x = (time - static_cast<double>(tracks_.scene().index->start())) / nsPerPixel();
    return static_cast<int>(std::clamp(x, 0.0, width() - 1.0));
}

void ActivityStrip::paintEvent(QPaintEvent*) {
    const Scene& scene = tracks_.scene();
    if (scene.layout.rows().empty())
        return;
    const Colors& colors = theme().colors();
    QPainter painter(this);
    painter.fillRect(rect(), colors.window);
    QRect shown(QPoint(xOf(scene.axis.from()), 0), QPoint(xOf(scene.axis.to()), height() - 1));
    if (shown.width() < 5)
        shown = QRect(std::clamp(shown.center().x() - 2, 0, width() - 5), 0, 5, height());
    painter.fillRect(shown, colors.related);

    const bool withGpu = !scene.index->gpuActivity().empty();
    const QRect bars = rect().adjusted(0, 5, 0, -2);
    const QRect host(0, bars.top(), width(), withGpu ? bars.height() / 3 : bars.height());
    paintActivity(painter, scene.index->hostActivity(), host, blend(colors.window, colors.edge, 0.6));
    paintActivity(painter, scene.index->gpuActivity(), bars.adjusted(0, host.height() + 1, 0, 0),
                  blend(colors.window, barColor(Style::FirstKernel), 0.7));
    if (const Section& calls = scene.index->sections().front(); calls.lanes() > 0)
        calls.lane(0).forEachBlock(
            static_cast<double>(scene.index->start()), static_cast<double>(scene.index->end()),
            3 * nsPerPixel(), [&](const Slice& first, const Slice&) {
                painter.fillRect(xOf(static_cast<double>(first.start)), 0, 1, 4, colors.muted);
            });
    painter.setPen(colors.accent);
    painter.drawRect(QRectF(shown).adjusted(0.5, 0.5, -0.5, -0.5));
}

void ActivityStrip::mousePressEvent(QMouseEvent* event) {
    mouseMoveEvent(event);
}

void ActivityStrip::mouseMoveEvent(QMouseEvent* event) {
    const Scene& scene = tracks_.scene();
    if (!scene.index)
        return;
    const double time = static_cast<double>(scene.index->start()) + event->position().x() * nsPerPixel();
    tracks_.showTime(time - scene.axis.span() / 2, scene.axis.span());
}

} // namespace fusescope::ui::tracks
