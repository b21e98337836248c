#include "importers/python_places.h"

#include "core/ir/source.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/run_assembler.h"

namespace fusescope::importers {
namespace {

/// Past this many of either, a new one counts for the one around it.
constexpr Id mostRowsOfPlaces = 100'000;

} // namespace

std::optional<PythonCall> PythonCall::named(std::string_view range) {
    const std::size_t close = range.rfind("): ");
    const std::size_t open = close == range.npos ? close : range.rfind('(', close);
    const auto line =
        open == range.npos ? std::nullopt : wholeNumber(range.substr(open + 1, close - open - 1));
    if (!line)
        return std::nullopt;
    return PythonCall{range.substr(0, open), toCount(*line), range.substr(close + 3)};
}

std::string_view moduleNamed(std::string_view range) {
    constexpr std::string_view mark = "nn.Module: ";
    return range.starts_with(mark) ? range.substr(mark.size()) : std::string_view();
}

PythonPlaces::PythonPlaces(ir::Program& program) : program_(program) {
    if (program.modules.empty())
        program.modules.add({.type = "program"});
    for (ir::SourceId id = 1; id <= program.sources.size(); ++id)
        sources_.emplace(program.sources[id].path, id);
}

ir::ModuleId PythonPlaces::module(ir::ModuleId parent, std::string_view name, std::string_view type) {
    std::pair key(parent, std::string(name));
    if (const auto known = modules_.find(key); known != modules_.end())
        return known->second;
    if (program_.modules.size() >= mostRowsOfPlaces)
        return parent;
    const ir::ModuleId id = program_.modules.add({parent, key.second, std::string(type)});
    firstByName_.try_emplace(key.second, id);
    return modules_[std::move(key)] = id;
}

ir::ModuleId PythonPlaces::moduleCalled(std::string_view name) const {
    const auto found = firstByName_.find(name);
    return found != firstByName_.end() ? found->second : 0;
}

ir::LocationId PythonPlaces::frame(ir::LocationId caller, const PythonCall& call) {
    // These stand between every two modules, before each of Triton's launches, or before a subclass's ops,
    // and say nothing.
    if (call.path.ends_with("nn/modules/module.py") || call.path.starts_with("triton/") ||
        call.function == "__torch_function__" || program_.locations.size() >= mostRowsOfPlaces)
        return caller;
    auto source = sources_.find(call.path);
    if (source == sources_.end())
        source =
            sources_
                .emplace(call.path, program_.sources.add({ir::SourceKind::Missing, std::string(call.path)}))
                .first;
    ir::LocationId& known = frames_[{caller, source->second, call.line, std::string(call.function)}];
    if (known == 0)
        known = program_.locations.add({caller, source->second, call.line, std::string(call.function)});
    return known;
}

ir::LocationId PythonPlaces::stack(std::string_view frames) {
    constexpr std::size_t deepest = 200;
    std::vector<std::string_view> each = split(frames, ';');
    each.resize(std::min(each.size(), deepest));
    ir::LocationId location = 0;
    for (auto at = each.rbegin(); at != each.rend(); ++at)
        if (const auto call = PythonCall::named(trim(*at)))
            location = frame(location, *call);
    return location;
}

ir::ModuleId PythonPlaces::moduleLike(const ir::Program& other, ir::ModuleId id) {
    if (id <= 1)
        return 1;
    const ir::Module& row = other.modules[id];
    return module(moduleLike(other, row.parent), row.name, row.type);
}

ir::LocationId PythonPlaces::locationLike(const ir::Program& other, ir::LocationId id) {
    if (id == 0)
        return 0;
    const ir::Location& row = other.locations[id];
    return frame(locationLike(other, row.caller), {other.sources[row.source].path, row.line, row.function});
}

} // namespace fusescope::importers
