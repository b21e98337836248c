#pragma once

#include "core/layout/canvas.h"

#include <QIcon>
#include <QWidget>

namespace fusescope::ui {

class GraphView;

/// Explains the colours and shapes that the shown graph uses, as far as there is room. Its tooltip has all.
class Legend : public QWidget {
    Q_OBJECT

public:
    Legend(GraphView& view, QWidget* parent);

    void setCostName(const QString& name);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    struct Entry {
        QString text;
        QIcon icon;     ///< A role's shape, or else
        QString symbol; ///< a change's sign.
        layout::Look look;
    };

    void collect();
    int paintCosts(QPainter& painter) const;

    GraphView& view_;
    QString costName_;
    std::vector<Entry> entries_;
};

} // namespace fusescope::ui
