#include "app/cli/commands.h"

#include "app/cli/terminal.h"
#include "capture/doctor.h"

#include <iomanip>
#include <iostream>

namespace fusescope::app {

ExitStatus doctor() {
    constexpr int nameWidth = 11;
    for (const capture::CheckedPart& part : capture::checkUp()) {
        std::cout << std::left << std::setw(nameWidth) << part.name << printable(part.found) << '\n';
        if (!part.consequence.empty())
            std::cout << std::setw(nameWidth) << "" << part.consequence << '\n';
    }
    return Done;
}

} // namespace fusescope::app
