#include "core/support/error.h"
#include "importers/importers.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/use_run.h"

namespace fusescope::fuzz {

/// A pickle, whether or not it starts as a memory snapshot does.
void tryInput(std::string_view input) {
    run::Run run;
    try {
        run = importers::importMemorySnapshot(scratchFile(input), [](double) {});
    } catch (const UserError&) {
        return;
    }
    useRun(run);
}

} // namespace fusescope::fuzz
