#include "ui/panels/source_files.h"

#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/model/costs.h"
#include "ui/widgets/naming.h"

#include <numeric>

namespace fusescope::ui {
namespace {

/// A scripted model keeps each function's text alone; set side by side, those of one file read as the file.
/// Generated code has one made-up path for many texts, which have to stay apart.
std::string fileKey(const ir::Program& program, ir::SourceId id) {
    const ir::Source& source = program.sources[id];
    return source.path.empty() || source.path.starts_with('<') ? concat(source.path, id) : source.path;
}

qsizetype commonIndent(const std::map<int, QString>& texts) {
    qsizetype least = std::numeric_limits<int>::max();
    for (const auto& [number, text] : texts) {
        const auto* first =
            std::find_if(text.begin(), text.end(), [](QChar each) { return !each.isSpace(); });
        if (first != text.end())
            least = std::min<qsizetype>(least, first - text.begin());
    }
    return least;
}

void list(const std::map<int, QString>& texts, SourceFiles::File& file) {
    const qsizetype indent = commonIndent(texts);
    for (const auto& [number, text] : texts) {
        if (!file.lines.empty() && file.lines.back().number != number - 1)
            file.lines.push_back({.text = "⋯"});
        file.rows[number] = static_cast<int>(file.lines.size());
        file.lines.push_back({.text = text.mid(indent), .number = number});
    }
}

} // namespace

SourceFiles::SourceFiles(const Document& document)
    : program_(document.program()), fileOf_(program_.sources.size() + 1, -1) {
    collect();
    annotate(document);
}

void SourceFiles::collect() {
    std::vector<ir::SourceId> order(program_.sources.size());
    std::iota(order.begin(), order.end(), 1);
    std::stable_partition(order.begin(), order.end(),
                          [this](ir::SourceId id) { return ir::isUserSource(program_.sources[id]); });
    std::map<std::string, int> byKey;
    std::vector<std::map<int, QString>> texts;
    for (const ir::SourceId id : order) {
        const ir::Source& source = program_.sources[id];
        const auto entry = byKey.emplace(fileKey(program_, id), static_cast<int>(files_.size()));
        if (entry.second) {
            files_.push_back(
                {.name = qs(source.path).section('/', -1), .path = qs(source.path), .kind = source.kind});
            texts.emplace_back();
        }
        fileOf_[id] = entry.first->second;
        QStringList lines = qs(source.text).split('\n');
        if (lines.back().trimmed().isEmpty())
            lines.removeLast();
        for (int at = 0; at < lines.size(); ++at)
            texts[fileOf_[id]].emplace(source.firstLine + at, lines[at]);
    }
    for (std::size_t file = 0; file < files_.size(); ++file)
        list(texts[file], files_[file]);
}

SourceFiles::Place SourceFiles::placeOf(ir::LocationId location) const {
    if (!location || fileOf_[program_.locations[location].source] < 0)
        return {};
    const int file = fileOf_[program_.locations[location].source];
    const auto row = files_[file].rows.find(program_.locations[location].line);
    return {file, row == files_[file].rows.end() ? -1 : row->second};
}

void SourceFiles::annotate(const Document& document) {
    const auto& lineage = document.index<ir::Lineage>();
    const auto& costs = document.index<SteadyCosts>();
    const auto placesOf = [this](std::span<const ir::NodeId> nodes) {
        std::set<Place> places;
        for (const ir::NodeId node : nodes)
            for (const ir::LocationId frame : ir::stackOf(program_, node))
                if (const Place place = placeOf(frame); place.row >= 0)
                    places.insert(place);
        return places;
    };
    const auto lineAt = [this](Place place) -> CodeLine& { return files_[place.file].lines[place.row]; };

    // A kernel's time cannot be divided among its ops, so each of their lines shows the whole.
    std::map<Place, double> times;
    std::map<Place, std::vector<ir::GroupId>> groups;
    for (ir::GroupId group = 1; group <= program_.groups.size(); ++group) {
        std::vector<ir::NodeId> ops;
        for (const ir::NodeId member : lineage.members(program_.groups[group].node))
            if (ir::isAten(lineage.latest(member)->kind))
                ops.push_back(member);
        const auto cost = costs.nodes().find(program_.groups[group].node);
        for (const Place place : placesOf(ops)) {
            groups[place].push_back(group);
            if (document.run().hasLaunches() && cost != costs.nodes().end())
                times[place] += costs.of(cost->second);
        }
    }
    for (const auto& [node, cost] : costs.nodes())
        if (nodeRole(document, node) == Role::Op)
            for (const Place place : placesOf({&node, 1}))
                times[place] += costs.of(cost);

    for (const auto& [place, time] : times) {
        if (time <= 0)
            continue;
        CodeLine& line = lineAt(place);
        line.note = document.run().isVirtual() ? costs.inWords(time) : costs.inFigures(time);
        line.heat = time / costs.total();
        line.tooltip = costs.inWords(time) + " in a steady call, with what this line calls.\n";
    }
    for (const auto& [place, ids] : groups) {
        lineAt(place).mark = CodeLine::Mark::Fused;
        lineAt(place).tooltip +=
            qs(concat("Has ops in fusion group", ids.size() > 1 ? "s " : " ", join(ids, ", "), "."));
        if (document.run().gpuMeasured)
            lineAt(place).tooltip += " A group's whole time is shown on each of its lines.";
    }
}

} // namespace fusescope::ui
