#include "core/support/text.h"
#include "reports/data/export.h"

namespace fusescope::reports {
namespace {

using namespace run;

std::string idCell(Id id) {
    return id == 0 ? "" : std::to_string(id);
}

void writeLaunch(const Trace& trace, const Event& event, std::ostream& out) {
    if (event.launch == 0) {
        out << ",,,,";
        return;
    }
    const Launch& launch = trace.launches[event.launch];
    if (event.kind == EventKind::Kernel)
        out << join(launch.grid, "x") << ',' << join(launch.block, "x") << ',' << launch.registers << ','
            << launch.sharedBytes << ',';
    else
        out << ",,,," << launch.bytes;
}

void writeRun(int number, const Trace& trace, std::ostream& out) {
    Table<std::string> names;
    for (const std::string& name : trace.names)
        names.add(csvCell(name));
    Table<std::string> tracks;
    for (const Track& track : trace.tracks)
        tracks.add(concat(track.kind == TrackKind::Stream ? std::to_string(track.owner) : "", ',',
                          csvCell(track.name)));
    for (EventId id = 0; const Event& event : trace.events) {
        out << number << ',' << ++id << ',' << nameOf(event.kind) << ',' << names[event.name] << ','
            << event.start << ',' << event.durationNs() << ',' << tracks[event.track] << ','
            << idCell(event.parent) << ',' << idCell(event.call) << ',' << idCell(event.node) << ',';
        writeLaunch(trace, event, out);
        out << '\n';
    }
}

} // namespace

void exportCsv(const sessions::Session& session, std::ostream& out, int onlyRun) {
    out << "run,id,kind,name,start_ns,duration_ns,gpu,track,parent_id,call_id,node_id,grid,block,registers,"
           "shared_bytes,bytes\n";
    for (int number = 0; const Run& run : session.runs)
        if (++number == onlyRun || onlyRun == 0)
            writeRun(number, run.trace, out);
}

} // namespace fusescope::reports
