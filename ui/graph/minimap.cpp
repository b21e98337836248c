#include "ui/graph/minimap.h"

#include "core/layout/draw.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/painter_canvas.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace fusescope::ui {
namespace {

constexpr int margin = 4;
constexpr int mapWidth = 36;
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

Minimap::Minimap(GraphView& view) : view_(view) {
    setAccessibleName(tr("Minimap"));
    setFixedWidth(mapWidth + margin);
    connect(&view, &GraphView::cameraChanged, this, qOverload<>(&QWidget::update));
    connect(&view, &GraphView::pictureChanged, this, [this] {
        map_ = {};
        update();
    });
}

void Minimap::setWanted(bool wanted) {
    setVisible(wanted);
}

QRect Minimap::mapRect() const {
    if (isHidden() || !view_.scene() ||
        QRectF(view_.rect()).adjusted(-16, -16, 16, 16).contains(view_.rectOf(0)))
        return {};
    const layout::Rect bounds = view_.scene()->bounds();
    const double tall = std::min(2.0 * mapWidth * bounds.height / bounds.width, height() - 2.0 * margin);
    return {0, margin, mapWidth, std::max(static_cast<int>(tall), mapWidth)};
}

QTransform Minimap::sceneToMap() const {
    const layout::Rect bounds = view_.scene()->bounds();
    const QRect room = mapRect().adjusted(inset, inset, -inset, -inset);
    return QTransform::fromScale(room.width() / bounds.width, room.height() / bounds.height) *
           QTransform::fromTranslate(room.x(), room.y());
}

void Minimap::redraw() {
    map_ = QPixmap(size() * devicePixelRatioF());
    map_.setDevicePixelRatio(devicePixelRatioF());
    map_.fill(Qt::transparent);
    QPainter painter(&map_);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(theme().colors().border);
    painter.setBrush(theme().colors().base);
    painter.drawRoundedRect(QRectF(mapRect()).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
    MapPainter(view_, painter, sceneToMap()).run();
}

void Minimap::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().colors().canvas);
    if (mapRect().isNull())
        return;
    if (map_.size() != size() * devicePixelRatioF())
        redraw();
    painter.drawPixmap(0, 0, map_);
    QRectF seen = sceneToMap().mapRect(view_.camera().toScene(QRectF(view_.rect())));
    seen = seen.adjusted(-2, -2, 2, 2).intersected(QRectF(mapRect()).adjusted(1.5, 1.5, -1.5, -1.5));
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
    if (mapRect().isNull() || !event->buttons().testFlag(Qt::LeftButton))
        return;
    QPointF pixels = QRectF(view_.rect()).center() -
                     view_.camera().toWidget(sceneToMap().inverted().map(event->position()));
    if (view_.rectOf(0).width() <= view_.width())
        pixels.setX(0);
    view_.steer(pixels, 1, {});
}

} // namespace fusescope::ui
