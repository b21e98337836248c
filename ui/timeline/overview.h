#pragma once

#include <QWidget>

namespace fusescope::ui::timeline {

class TrackView;

/// The whole trace in a strip: how busy it is, where the calls start, and the part that the tracks show.
class Overview : public QWidget {
    Q_OBJECT

public:
    explicit Overview(TrackView& tracks);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    double nsPerPixel() const;
    int xOf(double time) const;

    TrackView& tracks_;
};

} // namespace fusescope::ui::timeline
