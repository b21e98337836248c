#pragma once

#include "core/ir/program.h"

#include <map>
#include <optional>
#include <tuple>

namespace fusescope::importers {

/// With with_stack=True, each call in Python is a range: "net.py(14): forward". The line is the one on which
/// the function begins.
struct PythonCall {
    std::string_view path;
    int line = 0;
    std::string_view function;

    static std::optional<PythonCall> named(std::string_view range);
};

/// Each call of a module is a range too. This gives "Linear_3" for "nn.Module: Linear_3", and else nothing.
std::string_view moduleNamed(std::string_view range);

/// Fills a program's modules, sources and locations, with one row for each distinct one.
class PythonPlaces {
public:
    /// It adds module 1, which is the program itself, if there is none.
    explicit PythonPlaces(ir::Program& program);

    ir::ModuleId module(ir::ModuleId parent, std::string_view name, std::string_view type);
    /// The first of that name, or 0.
    ir::ModuleId moduleCalled(std::string_view name) const;
    ir::LocationId frame(ir::LocationId caller, const PythonCall& call);
    /// Frames between semicolons, the innermost first.
    ir::LocationId stack(std::string_view frames);

    /// These two give the same place as a row of another program.
    ir::ModuleId moduleLike(const ir::Program& other, ir::ModuleId id);
    ir::LocationId locationLike(const ir::Program& other, ir::LocationId id);

private:
    ir::Program& program_;
    std::map<std::pair<ir::ModuleId, std::string>, ir::ModuleId> modules_;
    std::map<std::string, ir::ModuleId, std::less<>> firstByName_;
    std::map<std::string, ir::SourceId, std::less<>> sources_;
    std::map<std::tuple<ir::LocationId, ir::SourceId, int, std::string>, ir::LocationId> frames_;
};

} // namespace fusescope::importers
