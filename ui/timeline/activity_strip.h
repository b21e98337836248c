#pragma once

#include <QWidget>

namespace fusescope::ui::tracks {

class TrackView;

/// The whole trace in a strip: how busy it is, where the calls start, and the part that the tracks show.
class ActivityStrip : public QWidget {
    Q_OBJECT

public:
    explicit ActivityStrip(TrackView& tracks);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    double nsPerPixel() const;
    int xOf(double time) const;

    TrackView& tracks_;
};

} // namespace fusescope::ui::tracks
