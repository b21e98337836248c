#include "ui/graph/minimap.h"

#include "core/layout/draw.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/painter_canvas.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace fusescope::ui {
namespace {

constexpr int margin = 8;
constexpr int inset = 4;

/// Paints boxes as specks, and what a user looks for in colour on top of them.
class MapPainter {
public:
    MapPainter(const GraphView& view, QPainter& painter, const QTransform& toMap)
        : scene_(*view.scene()), marks_(view.picture().marks), colors_(view.colors()), painter_(painter),
          toMap_(toMap) {}

    void run() {
        frame(scene_.root(), {});
        for (const bool related : {false, true})
            for (const auto& [rect, color] : accents_)
                if (related == (color == colors_.accent))
                    painter_.fillRect(rect, QColor(color));
    }

private:
    layout::Color accentOf(layout::ItemId item) const {
        if (item == marks_.selected || (!marks_.related.empty() && marks_.related[item]))
            return colors_.accent;
        if (!marks_.costs.empty())
            return marks_.costs[item] > marks_.costliest / 3 ? colors_.heat.back() : layout::noColor;
        if (scene_.outline()[item].groups > 0)
            return colors_.group.stroke;
        if (!marks_.changes.own.empty() &&
            (marks_.changes.own[item] != ir::Change::None || marks_.changes.inside[item] > 0))
            return layout::mixColors(colors_.base, layout::colorOf(marks_.changes.own[item], colors_), 0.6);
        return layout::noColor;
    }

    void frame(const layout::Frame& open, layout::Point origin) {
        for (std::size_t at = 0; at < open.boxes.size(); ++at) {
            const layout::Box& box = open.boxes[at];
            const layout::Rect rect = open.arrangement->blocks[at].moved(origin);
            QRectF speck = toMap_.mapRect(toQt(rect));
            if (box.frame >= 0 && speck.height() > 4) {
                frame(scene_.frames()[box.frame], rect.origin());
                continue;
            }
            speck.setSize(speck.size().expandedTo({1, 1}));
            painter_.fillRect(speck, QColor(layout::mixColors(colors_.base, colors_.edge, 0.5)));
            if (const layout::Color accent = accentOf(box.item); accent != layout::noColor)
                accents_.emplace_back(speck, accent);
        }
    }

    const layout::Scene& scene_;
    const layout::Marks& marks_;
    const layout::Palette& colors_;
    QPainter& painter_;
    QTransform toMap_;
    std::vector<std::pair<QRectF, layout::Color>> accents_;
};

} // namespace

Minimap::Minimap(GraphView& view) : QWidget(&view), view_(view) {
    setAccessibleName(tr("Minimap"));
    setCursor(Qt::PointingHandCursor);
    hide();
    connect(&view, &GraphView::cameraChanged, this, &Minimap::follow);
    connect(&view, &GraphView::pictureChanged, this, [this] {
        map_ = {};
        follow();
    });
}

void Minimap::setWanted(bool wanted) {
    wanted_ = wanted;
    follow();
}

void Minimap::follow() {
    const bool roomy = view_.width() >= 320 && view_.height() >= 240;
    setVisible(wanted_ && roomy && view_.scene() &&
               !QRectF(view_.rect()).adjusted(-16, -16, 16, 16).contains(view_.rectOf(0)));
    if (isHidden())
        return;
    const QSizeF most(std::min(view_.width() / 8, 96), std::min(view_.height() * 0.45, 260.0));
    const QSize wanted =
        toQt(view_.scene()->bounds()).size().scaled(most, Qt::KeepAspectRatio).toSize().expandedTo({34, 34});
    if (wanted != size())
        map_ = {};
    // At the bottom, since a graph opens at its top.
    setGeometry(
        {QPoint(view_.width() - wanted.width() - margin, view_.height() - wanted.height() - margin), wanted});
    update();
}

QTransform Minimap::sceneToMap() const {
    const layout::Rect bounds = view_.scene()->bounds();
    return {(width() - 2 * inset) / bounds.width, 0, 0, (height() - 2 * inset) / bounds.height, inset, inset};
}

void Minimap::redraw() {
    map_ = QPixmap(size() * devicePixelRatioF());
    map_.setDevicePixelRatio(devicePixelRatioF());
    map_.fill(Qt::transparent);
    QPainter painter(&map_);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(theme().colors().border);
    painter.setBrush(theme().colors().base);
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
    MapPainter(view_, painter, sceneToMap()).run();
}

void Minimap::paintEvent(QPaintEvent* /*event*/) {
    if (!view_.scene())
        return;
    if (map_.isNull() || map_.devicePixelRatio() != devicePixelRatioF())
        redraw();
    QPainter painter(this);
    painter.drawPixmap(0, 0, map_);
    QRectF seen = sceneToMap().mapRect(view_.camera().toScene(QRectF(view_.rect())));
    seen = seen.adjusted(-2, -2, 2, 2).intersected(QRectF(rect()).adjusted(1.5, 1.5, -1.5, -1.5));
    QColor tint = theme().colors().accent;
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(tint);
    tint.setAlphaF(0.1F);
    painter.setBrush(tint);
    painter.drawRoundedRect(seen, 2, 2);
}

void Minimap::mousePressEvent(QMouseEvent* event) {
    mouseMoveEvent(event);
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    if (!view_.scene() || !event->buttons().testFlag(Qt::LeftButton))
        return;
    QPointF pixels = QRectF(view_.rect()).center() -
                     view_.camera().toWidget(sceneToMap().inverted().map(event->position()));
    if (view_.rectOf(0).width() <= view_.width())
        pixels.setX(0);
    view_.steer(pixels, 1, {});
}

} // namespace fusescope::ui
