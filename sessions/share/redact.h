#pragma once

#include "sessions/session.h"

namespace fusescope::sessions {

enum class NoteText { Remove, Keep };

/// Takes out paths, source text, messages and constants, and gives aliases to names. Shapes, PyTorch's own
/// ops and times stay. See docs/sharing.md.
void redact(Session& session, NoteText notes = NoteText::Remove);

bool isRedacted(const profiler::Run& run);

} // namespace fusescope::sessions
