#pragma once

#include <QPixmap>
#include <QWidget>

namespace fusescope::ui {

class GraphView;

/// The whole graph in a strip beside its view, drawn while some of it is out of sight. Dragging in it pans.
/// The strip keeps its room, so that the map never covers a node and the view never jumps.
class Minimap : public QWidget {
    Q_OBJECT

public:
    explicit Minimap(GraphView& view);

    void setWanted(bool wanted);
    /// Null while there is nothing to draw.
    QRect mapRect() const;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    QTransform sceneToMap() const;
    void redraw();

    GraphView& view_;
    QPixmap map_; ///< Null when it is out of date.
};

} // namespace fusescope::ui
