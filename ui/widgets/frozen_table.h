#pragma once

#include <QTableView>

namespace fusescope::ui {

/// A table whose first column stays in view while the others scroll under it.
class FrozenTable : public QTableView {
public:
    /// Call it once the model and the looks are set.
    void freezeFirstColumn();

protected:
    void updateGeometries() override;
    void scrollContentsBy(int dx, int dy) override;

private:
    void placeColumn();

    QTableView* column_ = nullptr; ///< A second view of the model, laid over the first column.
};

} // namespace fusescope::ui
