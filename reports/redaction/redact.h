#pragma once

#include "sessions/session.h"

namespace fusescope::reports {

enum class NoteText { Remove, Keep };

/// Takes out paths, source text, messages and constants, and gives aliases to names. Shapes, PyTorch's own
/// ops and times stay. See docs/sharing.md.
void redact(sessions::Session& session, NoteText notes = NoteText::Remove);

} // namespace fusescope::reports
