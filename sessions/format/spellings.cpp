#include "sessions/format/spellings.h"

#include "sessions/session.h"

namespace fusescope::sessions {

std::string_view nameOf(profiler::Device device) {
    return format::spell(device);
}

std::string_view nameOf(profiler::Outcome outcome) {
    return format::spell(outcome);
}

std::string_view nameOf(profiler::EventKind kind) {
    return format::eventKinds.at(static_cast<std::size_t>(kind) - 1);
}

} // namespace fusescope::sessions
