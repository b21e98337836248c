#pragma once

#include "core/layout/canvas.h"
#include "ui/graph/camera.h"
#include "ui/graph/layout_job.h"

#include <QWidget>

namespace fusescope::ui {

/// Paints a picture, and turns the mouse into moves of the camera and into signals about items.
class GraphView : public QWidget {
    Q_OBJECT

public:
    explicit GraphView(QWidget* parent);

    /// Null while there is nothing to show.
    const layout::Scene* scene() const { return picture_.scene.get(); }
    const GraphPicture& picture() const { return picture_; }
    const layout::Palette& colors() const { return colors_; }
    /// Leaves the camera where it is.
    void setPicture(GraphPicture picture);
    void setHighlight(layout::ItemId selected, std::vector<bool> related);

    const Camera& camera() const { return camera_; }
    void setCamera(const Camera& camera);
    /// Large enough to read: the picture's landmark, or else its top. It follows the widget's size until the
    /// camera is moved.
    void showStart();
    void showTop();
    bool isAtStart() const { return atStart_; }
    /// Ends that, as a move of the camera would.
    void holdPlace() { atStart_ = false; }
    void fit();
    /// Zooms about a point of the widget, then pans.
    void moveBy(QPointF pixels, double factor, QPointF about);
    /// The same at the user's hand: emits `steered`.
    void steer(QPointF pixels, double factor, QPointF about);
    /// Centres an item that is out of view, at a zoom at which it can be read.
    void showItem(layout::ItemId item);
    /// The widget without a margin.
    QRectF room() const;
    QRectF rectOf(layout::ItemId item) const;

signals:
    void pictureChanged();
    void cameraChanged();
    void steered(QPointF pixels, double factor, QPointF about);
    void clicked(fusescope::layout::ItemId item);
    void toggled(fusescope::layout::ItemId item);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    /// A closed box, or an open one by its header. The root for anything else.
    layout::ItemId itemAt(QPointF point) const;
    bool isOnChevron(layout::ItemId item, QPointF point) const;
    void hover(layout::ItemId item);
    Camera readableCamera(layout::ItemId landmark) const;

    GraphPicture picture_;
    layout::Palette colors_;
    Camera camera_;
    bool atStart_ = true;
    bool pressed_ = false;
    bool dragging_ = false;
    QPointF lastMouse_;
};

} // namespace fusescope::ui
