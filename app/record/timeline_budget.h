#pragma once

/// Which steps of a recorded program get a timeline, whichever recorder finds its steps.
namespace fusescope::record {

/// At the start, and again after each compilation.
inline constexpr int timelinesInARow = 6;
inline constexpr int mostTimelines = 48;

} // namespace fusescope::record
