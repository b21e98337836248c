// PyTorch's flight recorder keeps each rank's last collectives in a ring, and writes them when one times out.
// A dump has those entries, the ranks of each process group, and how far this rank got in each. It does not
// say which rank it is of: only the file's name does.

#include "importers/flight_recorder.h"

#include "core/support/byte_stream.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/importers.h"
#include "importers/pickle.h"
#include "importers/run_assembler.h"

#include <nlohmann/json.hpp>

namespace fusescope::importers {
namespace {

constexpr std::int64_t mostDumpBytes = 1'000'000'000;

/// This and JsonDump let one reader go through either form.
class PickledDump {
public:
    using Value = Pickle::Value;

    explicit PickledDump(const std::string& bytes) {
        std::string_view left = bytes;
        root = pickle_.read(
            [&](char* buffer, std::size_t size) {
                size = left.copy(buffer, size);
                left.remove_prefix(size);
                return size;
            },
            [](Pickle::Container&) { return std::nullopt; });
    }

    Value at(Value dictionary, const char* key) {
        const auto [known, isNew] = keys_.try_emplace(key);
        return Pickle::lookUp(pickle_.containerOf(dictionary),
                              isNew ? known->second = pickle_.intern(key) : known->second);
    }
    /// A dictionary's keys and values take turns.
    const std::vector<Value>& items(Value list) const { return pickle_.containerOf(list).items; }
    std::string_view text(Value value) const { return pickle_.textOf(value); }
    static std::int64_t number(Value value) { return value.type == Value::Number ? value.number : 0; }
    /// A pickle has each distinct frame once.
    const void* identity(Value dictionary) const { return &pickle_.containerOf(dictionary); }

    Value root;

private:
    Pickle pickle_;
    std::unordered_map<const char*, Value> keys_;
};

class JsonDump {
public:
    using Value = const nlohmann::json*;

    explicit JsonDump(const std::string& text) : all_(nlohmann::json::parse(text, nullptr, false)) {
        if (all_.is_discarded())
            throw UserError("its JSON is damaged or cut short. Copy it again");
    }

    Value at(Value object, const char* key) const { return object->contains(key) ? &(*object)[key] : &none_; }
    std::vector<Value> items(Value list) {
        std::vector<Value> all;
        for (auto item = list->begin(); list->is_structured() && item != list->end(); ++item) {
            if (list->is_object())
                all.push_back(&keys_.emplace_back(item.key()));
            all.push_back(&*item);
        }
        return all;
    }
    static std::string_view text(Value value) {
        return value->is_string() ? value->get_ref<const std::string&>() : std::string_view();
    }
    static std::int64_t number(Value value) {
        return value->is_number_integer() ? value->get<std::int64_t>()
               : value->is_boolean()      ? (value->get<bool>() ? 1 : 0)
                                          : wholeNumber(text(value)).value_or(0);
    }

    static const void* identity(Value object) { return object; }

    Value root = &all_;

private:
    nlohmann::json all_;
    nlohmann::json none_;
    std::deque<nlohmann::json> keys_;
};

/// "[0, 8]"
std::vector<int> ranksIn(std::string_view list) {
    std::vector<int> ranks;
    for (const std::string_view each : split(list.size() < 2 ? "" : list.substr(1, list.size() - 2), ','))
        if (const auto rank = wholeNumber(trim(each)))
            ranks.push_back(toCount(*rank));
    return ranks;
}

/// "nccl:send 0->1" and "nccl:recv 1<-0" end with the other's place in the group.
int peerIn(std::string_view name, const run::ProcessGroup& group) {
    const std::int64_t place =
        wholeNumber(name.substr(std::min(name.find_last_of(">-"), name.size() - 1) + 1)).value_or(-1);
    return place >= 0 && place < std::ssize(group.ranks) ? group.ranks[place] : -1;
}

template <class Dump>
std::vector<ir::TensorType> tensorsOf(Dump& dump, typename Dump::Value sizes, typename Dump::Value dtypes) {
    constexpr std::size_t mostTensors = 4096;
    constexpr std::size_t mostDimensions = 64;
    std::vector<ir::TensorType> tensors;
    const auto& types = dump.items(dtypes);
    for (const auto shape : dump.items(sizes)) {
        if (tensors.size() == std::min(types.size(), mostTensors))
            break;
        ir::TensorType::Sizes texts;
        for (const auto size : dump.items(shape))
            if (texts.size() < mostDimensions)
                texts.push_back(std::to_string(toBytes(dump.number(size))));
        tensors.push_back({std::string(dump.text(types[tensors.size()]).substr(0, 32)), std::move(texts)});
    }
    return tensors;
}

/// A dump's entries repeat a few tensors and stacks, each of which is worked out once.
template <class Dump>
class Repeats {
public:
    using Value = Dump::Value;

    explicit Repeats(Dump& dump) : dump_(dump) {}

    void describeTensorsOf(Value entry, run::CollectiveKind& kind) {
        const std::array tensors{
            tensorsOf(dump_, dump_.at(entry, "input_sizes"), dump_.at(entry, "input_dtypes")),
            tensorsOf(dump_, dump_.at(entry, "output_sizes"), dump_.at(entry, "output_dtypes"))};
        std::string key;
        for (const std::vector<ir::TensorType>& side : tensors) {
            for (const ir::TensorType& tensor : side) {
                key.append(tensor.dtype) += '[';
                for (const std::string& size : tensor.sizes.value_or(ir::TensorType::Sizes()))
                    key.append(size) += ',';
            }
            key += '\n';
        }
        const auto [known, isNew] = tensors_.try_emplace(std::move(key));
        if (isNew) {
            describeTensors(tensors[0], true, known->second);
            describeTensors(tensors[1], false, known->second);
        }
        kind.tensors = known->second.tensors;
        kind.bytes = known->second.bytes;
    }

    /// The frames have the innermost first.
    ir::LocationId stackOf(const std::vector<Value>& frames, PythonPlaces& places) {
        constexpr std::size_t mostFrames = 200;
        std::vector<const void*> key(std::min(frames.size(), mostFrames));
        for (std::size_t at = 0; at < key.size(); ++at)
            key[at] = dump_.identity(frames[at]);
        const auto [known, isNew] = stacks_.try_emplace(std::move(key));
        for (std::size_t at = isNew ? known->first.size() : 0; at-- > 0;)
            known->second = places.frame(known->second, {dump_.text(dump_.at(frames[at], "filename")),
                                                         toCount(dump_.number(dump_.at(frames[at], "line"))),
                                                         dump_.text(dump_.at(frames[at], "name"))});
        return known->second;
    }

private:
    Dump& dump_;
    std::unordered_map<std::string, run::CollectiveKind> tensors_;
    std::map<std::vector<const void*>, ir::LocationId> stacks_;
};

} // namespace

bool startsAsFlightDump(std::string_view head) {
    const bool isPickle = head.starts_with('\x80');
    return (isPickle || (trim(head).starts_with('{') && !contains(head, "\"traceEvents\""))) &&
           (contains(head, "collective_seq_id") || contains(head, "pg_status"));
}

template <class Dump>
void FlightDumps::add(Dump& dump) {
    Repeats<Dump> repeats(dump);
    std::vector<Id> groups;
    const auto& config = dump.items(dump.at(dump.root, "pg_config"));
    for (std::size_t at = 0; at + 1 < config.size(); at += 2) {
        // Gloo leaves its groups' names and ranks empty.
        if (dump.text(config[at]).empty())
            continue;
        run::ProcessGroup& group = rows_.groups[groups.emplace_back(table_.idOfGroup(dump.text(config[at])))];
        group.description = dump.text(dump.at(config[at + 1], "desc"));
        group.ranks = ranksIn(dump.text(dump.at(config[at + 1], "ranks")));
    }
    std::map<std::int64_t, Id> seen;
    for (const auto told : dump.items(dump.at(dump.root, "entries"))) {
        const auto numberAt = [&](const char* key) { return dump.number(dump.at(told, key)); };
        const auto& names = dump.items(dump.at(told, "process_group"));
        const std::string_view name = dump.text(dump.at(told, "profiling_name"));
        if (names.size() != 2 || name.empty())
            continue;
        run::CollectiveKind kind{table_.idOfGroup(dump.text(names[0])), std::string(run::collectiveOp(name))};
        run::ProcessGroup& group = rows_.groups[seen[numberAt("pg_id")] = kind.group];
        group.description = dump.text(names[1]);
        const bool isPair = numberAt("is_p2p") != 0;
        kind.op = isPair && !run::isPointToPoint(kind.op) ? "send_recv" : kind.op;
        kind.peer = isPair ? peerIn(name, group) : -1;
        repeats.describeTensorsOf(told, kind);
        const auto& frames = dump.items(dump.at(told, "frames"));
        kind.location = repeats.stackOf(frames, places_);
        // Gloo carries a reduce_scatter out as an all_reduce, and notes it so.
        for (std::size_t at = 0; at < std::min<std::size_t>(frames.size(), 3) && name == "gloo:all_reduce";
             ++at)
            if (dump.text(dump.at(frames[at], "name")).starts_with("reduce_scatter"))
                kind.op = "reduce_scatter";
        const std::int64_t time = std::clamp<std::int64_t>(numberAt("time_created_ns"), 0, maxTraceTimeNs);
        // NCCL's watchdog retires a collective that times out. Gloo retires one only as it ends, and has no
        // states.
        const bool isPending = name.starts_with("gloo") ? numberAt("retired") == 0
                                                        : dump.text(dump.at(told, "state")) != "completed";
        const std::int64_t sequence = isPair ? 0 : toBytes(numberAt("collective_seq_id"));
        group.lastSequence = std::max(group.lastSequence, sequence);
        entries_[{time, numberAt("record_id")}] = {std::move(kind), {0, sequence, time, isPending}};
    }
    addStatus(dump, groups, seen);
}

/// A dump of only the pending collectives has no entry for a group that is idle, but says how far each got.
/// It numbers the groups in the order in which they were made, which is also that of their names.
template <class Dump>
void FlightDumps::addStatus(Dump& dump, const std::vector<Id>& named,
                            const std::map<std::int64_t, Id>& seen) {
    std::map<std::int64_t, std::int64_t> lasts;
    const auto& status = dump.items(dump.at(dump.root, "pg_status"));
    for (std::size_t at = 0; at + 1 < status.size(); at += 2)
        lasts[wholeNumber(dump.text(status[at])).value_or(-1)] =
            toBytes(dump.number(dump.at(status[at + 1], "last_enqueued_collective")));
    std::map<std::int64_t, Id> groups;
    for (const Id id : named)
        groups[wholeNumber(rows_.groups[id].name).value_or(-1)] = id;
    std::map<Id, std::int64_t> found;
    for (auto group = groups.begin(); const auto& [number, last] : lasts) {
        if (groups.size() != lasts.size() || groups.contains(-1) ||
            (seen.contains(number) && seen.at(number) != group->second))
            return;
        if (const Id id = (group++)->second; !seen.contains(number))
            found[id] = last;
    }
    for (const auto& [id, last] : found)
        rows_.groups[id].lastSequence = std::max(rows_.groups[id].lastSequence, last);
}

void FlightDumps::read(const std::filesystem::path& file) {
    constexpr std::size_t piece = 1 << 20;
    std::string bytes;
    ByteStream stream(file);
    for (std::size_t got = piece; got > 0;) {
        if (std::ssize(bytes) > mostDumpBytes)
            throw UserError(concat("it is over the limit of ", formatBytes(mostDumpBytes), " for a dump"));
        bytes.resize(bytes.size() + piece);
        got = stream.read(&bytes[bytes.size() - piece], piece);
        bytes.resize(bytes.size() - piece + got);
    }
    if (bytes.starts_with('\x80')) {
        PickledDump dump(bytes);
        add(dump);
    } else {
        JsonDump dump(bytes);
        add(dump);
    }
}

std::int64_t FlightDumps::finish(std::int64_t origin) {
    constexpr std::int64_t farthestNs = std::int64_t{1} << 55;
    origin = origin != 0 || entries_.empty() ? origin : entries_.begin()->first.first;
    for (auto& [key, entry] : entries_) {
        entry.row.start = std::clamp(entry.row.start - origin, -farthestNs, farthestNs);
        table_.add(entry.kind, entry.row);
    }
    return origin;
}

run::Run importFlightDump(const std::filesystem::path& file) {
    run::Run run{.name = file.filename().string(),
                 .origin = run::Origin::FlightRecorder,
                 .device = run::Device::Imported,
                 .outcome = run::Outcome::Completed};
    run.environment = {{"fusescope", version()}, {"source", "Flight recorder"}};
    const std::size_t last = run.name.find_last_of("0123456789");
    if (last == run.name.npos)
        throw UserError("a flight recorder's dump does not say which rank it is of, so its name must end "
                        "with that number");
    const std::size_t first = run.name.find_last_not_of("0123456789", last) + 1;
    run.rank = toCount(wholeNumber(run.name.substr(first, last + 1 - first)).value_or(0));
    PythonPlaces places(run.program);
    FlightDumps dumps(run.communication, places);
    dumps.read(file);
    run.clockStartNs = dumps.finish();
    for (const run::ProcessGroup& group : run.communication.groups)
        run.worldSize =
            group.description == "default_pg" ? static_cast<int>(group.ranks.size()) : run.worldSize;
    return run;
}

} // namespace fusescope::importers
