#pragma once

#include <QPixmap>
#include <QWidget>

namespace fusescope::ui {

class GraphView;

/// The whole graph in a corner of its view, shown while some of it is out of sight. Dragging in it pans.
/// Graphs are tall, so the map is squeezed more in height than in width.
class Minimap : public QWidget {
    Q_OBJECT

public:
    explicit Minimap(GraphView& view);

    void setWanted(bool wanted);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    void follow();
    QTransform sceneToMap() const;
    void redraw();

    GraphView& view_;
    bool wanted_ = true;
    QPixmap map_; ///< Null when it is out of date.
};

} // namespace fusescope::ui
