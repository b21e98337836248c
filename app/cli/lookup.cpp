#include "app/cli/lookup.h"

#include "core/ir/passes.h"
#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <strings.h>

#include <algorithm>
#include <iostream>

namespace fusescope::app {
namespace {

void requireAmong(int number, std::int64_t count, const char* noun) {
    if (number > count)
        throw UserError(
            concat("There is no ", noun, ' ', number, ": this session has ", plural(count, noun), '.'));
}

bool isCalled(const ir::Pass& pass, const std::string& name) {
    return ::strcasecmp(pass.name.c_str(), name.c_str()) == 0 ||
           (pass.stage != ir::Stage::Step && ::strcasecmp(run::nameOf(pass.stage), name.c_str()) == 0);
}

} // namespace

const run::Run& findRun(const sessions::Session& session, const CommandLine& line) {
    requireAmong(line.run, std::ssize(session.runs), "run");
    if (line.run == 0 && session.runs.size() > 1)
        std::cerr << "This is run 1 of " << session.runs.size() << "; --run chooses another.\n";
    return session.runs[static_cast<std::size_t>(std::max(line.run, 1) - 1)];
}

const ir::Pass& findPass(const ir::Program& program, const CommandLine& line) {
    if (program.passes.empty())
        throw UserError("This session has no graph.");
    const ir::PlanId plan = line.plan != 0 ? line.plan : ir::mainPlan(program);
    requireAmong(plan, program.plans.size(), "plan");
    const std::vector<ir::PassId> passes = ir::passesOf(program, plan);
    if (line.pass.empty() && !passes.empty())
        return program.passes[ir::lastPass(program, plan)];

    std::vector<int> matches;
    ir::PassId chosen = 0;
    std::string changed;
    for (int number = 0; const ir::PassId id : passes) {
        const bool changes = ir::passChanged(program, id);
        if (line.pass == std::to_string(++number) || isCalled(program.passes[id], line.pass)) {
            matches.push_back(number);
            if (chosen == 0 || (changes && !ir::passChanged(program, chosen)))
                chosen = id;
        }
        if (changes)
            changed += concat("\n    ", number, ' ', program.passes[id].name);
    }
    if (chosen == 0)
        throw UserError(concat("There is no pass '", line.pass, "'. Plan ", plan, " has ",
                               plural(std::ssize(passes), "pass", "passes"),
                               "; these changed the graph:", changed));
    if (matches.size() > 1)
        std::cerr << "Passes " << join(matches, ", ") << " have this name. This is pass "
                  << std::ranges::find(passes, chosen) - passes.begin() + 1 << ".\n";
    return program.passes[chosen];
}

const ir::Group& findGroup(const ir::Program& program, int number) {
    requireAmong(number, program.groups.size(), "fusion group");
    return program.groups[number];
}

} // namespace fusescope::app
