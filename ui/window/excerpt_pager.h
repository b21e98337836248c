#pragma once

#include "ui/model/selection.h"
#include "ui/widgets/banner.h"
#include "ui/window/loader.h"

namespace fusescope::ui {

/// Moves through a run of which only some events are read, and says which those are.
class ExcerptPager : public QObject {
public:
    ExcerptPager(Selection& selection, Loader& loader, Banner& banner);

    bool canStep(int direction) const;
    /// To the events just before or after those that are read.
    void step(int direction);
    void readAll();

private:
    void followCall();
    void tell();

    Selection& selection_;
    Loader& loader_;
    Banner& banner_;
};

} // namespace fusescope::ui
