#include "importers/file_kind.h"

#include "core/ir/torchscript/parser.h"
#include "core/run/target.h"
#include "core/support/byte_stream.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/zip_archive.h"
#include "importers/bundle.h"
#include "importers/flight_recorder.h"
#include "importers/ir_text.h"
#include "importers/nsight_csv.h"
#include "importers/torch_logs.h"
#include "importers/torch_trace.h"
#include "sessions/database.h"
#include "sessions/session.h"

#include <algorithm>
#include <array>

namespace fusescope::importers {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

/// A trace's events may follow its description of every GPU and process group.
constexpr std::size_t headBytes = 1 << 20;

constexpr auto howToSave = "open the Python that makes it:\n"
                           "    fusescope model.py:NAME\n"
                           "or export it, and open that file:\n"
                           "    torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")";

template <class... Parts>
[[noreturn]] void refuse(const fs::path& path, const Parts&... words) {
    throw UserError(concat(path.string(), ' ', words...));
}

bool hasAt(std::string_view text, std::size_t offset, std::string_view part) {
    return text.size() >= offset && text.substr(offset).starts_with(part);
}

/// What `torch.save` wrote, told by the first class that its pickle names.
[[noreturn]] void refuseTorchSave(const fs::path& path, std::string_view pickle) {
    pickle.remove_prefix(std::min<std::size_t>(pickle.size(), hasAt(pickle, 2, "\x95") ? 11 : 2));
    const std::string_view first = pickle.substr(0, 40);
    if (contains(first.substr(0, 16), "torch._utils"))
        refuse(path,
               "is a tensor saved by torch.save, not a model. To use it as an input, open the model with "
               "--inputs ",
               shellQuote('@' + path.string()), '.');
    const bool opensWithClass = first.starts_with('c') || first.starts_with('\x8c');
    if (opensWithClass && !contains(first, "OrderedDict"))
        refuse(path,
               "is a pickled Python module from torch.save(model), not a model that can be run. Where its "
               "class can be "
               "imported, load it with model = torch.load(path, weights_only=False), then ",
               howToSave);
    refuse(
        path,
        "is a state_dict or checkpoint from torch.save: weights without the model's code. Build the model in "
        "Python, load the weights with model.load_state_dict(...), then ",
        howToSave);
}

FileKind identifyZip(const fs::path& path) {
    ZipArchive zip(path);
    if (!zip.isWhole())
        refuse(path, "is cut short: it starts as a zip archive, as models and bundles do, but its directory "
                     "is missing. "
                     "Copy or download it again, or wait until it has been written.");
    if (findSessionEntry(zip))
        return FileKind::Session;
    // PyTorch puts every entry under one folder, named after the file when it was saved.
    const auto find = [&](std::string_view wanted) {
        const auto found = std::ranges::find_if(zip.names(), [&](std::string_view name) {
            return name.substr(name.find('/') + 1).starts_with(wanted);
        });
        return found == zip.names().end() ? nullptr : &*found;
    };
    if (find("data/aotinductor/") && !find("models/"))
        refuse(
            path,
            "is a package that AOTInductor compiled: machine code, with no graph and no example inputs. "
            "To see its kernels, open the program that it was compiled from, saved with torch.export.save.");
    if (find("archive_format") || find("serialized_exported_program"))
        return FileKind::Exported;
    if (find("code/") || find("constants.pkl") || find("bytecode.pkl"))
        return FileKind::TorchScript;
    if (find(".data/extern_modules"))
        refuse(path,
               "is a torch.package archive, not a model that can be run. Load the model with "
               "torch.package.PackageImporter, then ",
               howToSave);
    if (const std::string* pickle = find("data.pkl"))
        refuseTorchSave(path, zip.head(*pickle, 256));
    refuse(path, "is a zip archive, but not one that PyTorch wrote. If it holds a model, unpack it and open "
                 "that file.");
}

FileKind identifyDatabase(const fs::path& path, std::string_view head) {
    // Read from the header, so that a damaged session is still known for one.
    std::uint32_t id = 0;
    for (const char byte : head.substr(std::min<std::size_t>(68, head.size()), 4))
        id = id << 8 | static_cast<unsigned char>(byte);
    if (id == sessions::applicationId)
        return FileKind::Session;
    try {
        if (sessions::format::openUntrusted(path).tableExists("StringIds"))
            return FileKind::NsightExport;
    } catch (const SQLite::Exception& error) {
        refuse(path, "is an SQLite database that is damaged or cut short (", error.what(),
               "). Copy or export it again.");
    }
    refuse(path, "is an SQLite database, but neither a Fusescope session nor an Nsight Systems export "
                 "(nsys export --type sqlite).");
}

/// A log may come after any amount of the program's own output. `piece` is what has been read of the stream.
bool holdsIrText(std::string piece, ByteStream& stream) {
    constexpr std::size_t overlap = 4096;
    for (std::size_t seen = piece.size(); seen <= maxTextBytes; seen += headBytes) {
        if (contains(piece, "\0"sv))
            return false;
        if (ir::looksLikeIrText(piece) || holdsTorchLogs(piece))
            return true;
        std::string next(headBytes, '\0');
        next.resize(stream.read(next.data(), next.size()));
        if (next.empty())
            return false;
        piece = piece.substr(piece.size() - std::min(piece.size(), overlap)) + next;
    }
    return false;
}

/// A pickle whose first keys are the allocator's.
bool isMemorySnapshot(std::string_view head) {
    const auto hasKey = [&](std::string_view key) { return contains(head.substr(0, 200), key); };
    return head.starts_with('\x80') &&
           (hasKey("segments") || hasKey("device_traces") || hasKey("total_size"));
}

void refuseKnownFormats(const fs::path& path, std::string_view head) {
    if (hasAt(head, 2, "\x8a\x0a\x6c\xfc\x9c\x46") ||
        (head.starts_with('\x80') && hasAt(head, 11, "\x8a\x0a\x6c\xfc\x9c\x46")))
        refuse(path,
               "was written by torch.save in the format used before PyTorch 1.6, and is not a model that can "
               "be run. "
               "Load it with torch.load, build the model if it holds only weights, then ",
               howToSave);
    if (head.starts_with('\x80') && head.size() > 1 && head[1] >= 2 && head[1] <= 5)
        refuse(path, "is a Python pickle, but not a memory snapshot or a flight recorder's dump. Write a "
                     "snapshot with "
                     "torch.cuda.memory._dump_snapshot().");
    if (hasAt(head, 5, "\0\0\0{"sv))
        refuse(path,
               "is a safetensors file: weights without the model's code. Build the model in Python, load the "
               "weights with safetensors.torch.load_model(model, path), then ",
               howToSave);
    if (head.starts_with('\x08') && hasAt(head, 2, "\x12"))
        refuse(path,
               "is an ONNX model, not a model that can be run. Take the PyTorch model that it was exported "
               "from and ",
               howToSave);
    if (head.starts_with("version https://git-lfs"))
        refuse(path, "is a Git LFS pointer, not the file itself. Fetch that with: git lfs pull");
    if (head.starts_with("\x93NUMPY"))
        refuse(path, "is a NumPy array, not a model. To use it as an input, open the model with --inputs ",
               shellQuote('@' + path.string()), '.');
    if (head.starts_with("NVIDIA Tegra Profiler Report"))
        refuse(path, "is an Nsight Systems report. Open its export: nsys export --type sqlite ",
               shellQuote(path.string()));
    if (head.starts_with("NVR\0"sv))
        refuse(path, "is an Nsight Compute report. Open its export: ncu --csv --page raw --import ",
               shellQuote(path.string()), " > counters.csv");
    for (const auto page : {"<!DOCTYPE html", "<!doctype html", "<html"})
        if (trim(head).starts_with(page))
            refuse(path, "is a web page, probably from a download that failed. Download the raw file again.");
}

void requireRegularFile(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (status.type() == fs::file_type::not_found)
        refuse(path, "does not exist.");
    if (error)
        refuse(path, "cannot be read: ", error.message(), '.');
    if (fs::is_directory(status))
        refuse(path,
               "is a folder, with no trace or TORCH_TRACE log in it. Name a model, session or trace file.");
    if (!fs::is_regular_file(status))
        refuse(path, "is a pipe or a device. Save it as a file first.");
    if (fs::file_size(path, error) == 0)
        refuse(path, "is empty. Whatever wrote it did not finish: save or copy it again.");
}

} // namespace

std::vector<fs::path> tracesIn(const fs::path& folder) {
    std::vector<fs::path> traces;
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored) || !torchTraceLogsAt(folder).empty())
        return traces;
    std::vector<fs::path> others;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
        if (const std::string name = entry.path().filename();
            entry.is_regular_file(ignored) && !name.starts_with('.'))
            (name.ends_with(".json") || name.ends_with(".json.gz") ? traces : others).push_back(entry.path());
    const auto isDump = [](const fs::path& file) {
        std::string head(headBytes, '\0');
        head.resize(ByteStream(file).read(head.data(), head.size()));
        return startsAsFlightDump(head);
    };
    if (traces.empty())
        std::ranges::copy_if(others, std::back_inserter(traces), isDump);
    if (traces.empty())
        std::ranges::copy_if(others, std::back_inserter(traces),
                             [](const fs::path& file) { return file.extension() == ".fscope"; });
    std::ranges::sort(traces);
    return traces;
}

bool startsAsTrace(std::string_view text) {
    return text.starts_with('{')
               ? contains(text, "\"traceEvents\"")
               : text.starts_with('[') && contains(text, "\"ph\"") && trim(text.substr(1)).starts_with('{');
}

FileKind identify(const fs::path& path) {
    if (path == standardInput)
        return FileKind::IrText;
    if (std::error_code ignored; fs::is_directory(path, ignored) && !torchTraceLogsAt(path).empty())
        return FileKind::TorchTrace;
    if (!tracesIn(path).empty())
        return FileKind::PytorchTrace;
    const run::Target target = run::Target::parse(path);
    if (std::error_code ignored; target.isModule() && fs::is_regular_file(target.path, ignored))
        refuse(target.path, "is not a .py file, so it takes no :", target.entry,
               ". --method chooses a method.");
    if (!target.isModule())
        requireRegularFile(target.path);
    if (target.isModule() || target.path.ends_with(".py"))
        return FileKind::Python;
    ByteStream stream(path);
    std::string bytes(headBytes, '\0');
    bytes.resize(stream.read(bytes.data(), bytes.size()));
    const std::string_view head = bytes;

    if (isMemorySnapshot(head))
        return FileKind::MemorySnapshot;
    if (startsAsFlightDump(head))
        return FileKind::FlightDump;
    if (!stream.isPacked()) {
        if (head.starts_with("PK\3\4"))
            return identifyZip(path);
        if (hasAt(head, 4, "PTMF")) // The lite interpreter's flatbuffer.
            return FileKind::TorchScript;
        if (head.starts_with("SQLite format 3"))
            return identifyDatabase(path, head);
        refuseKnownFormats(path, head);
    }
    const std::string_view text = trim(head);
    if (startsAsTrace(text))
        return FileKind::PytorchTrace;
    if (startsAsTorchTrace(text))
        return FileKind::TorchTrace;
    if (holdsCounters(text) || contains(text, "==ERROR== ERR_NVGPUCTRPERM"))
        return FileKind::Counters;
    if (holdsIrText(bytes, stream))
        return FileKind::IrText;
    if (text.starts_with('{') || text.starts_with('['))
        refuse(path, "is JSON, but not a PyTorch profiler trace: it has no \"traceEvents\". "
                     "Write one with torch.profiler's export_chrome_trace().");
    if (contains(text, "\"traceEvents\"") && !contains(text, "\0"sv))
        refuse(path, "has other text before its trace. Remove what comes before the opening '{'.");
    if (stream.isPacked() && head.empty())
        refuse(path, "is a gzip file that is empty, damaged or cut short. Copy it again.");
    if (stream.isPacked())
        refuse(path, "is gzipped, and only traces, snapshots and logs are read that way. Unpack it with "
                     "gunzip, or with tar if "
                     "it is an archive.");
    refuse(path,
           "is not a model, a Fusescope session, a profiler trace, a memory snapshot, IR text or a log of "
           "recompiles or graph breaks. To inspect a PyTorch model, ",
           howToSave);
}

void requireKind(const fs::path& path, FileKind wanted) {
    struct Description {
        const char* noun;
        const char* command;
        const char* rest;
    };
    constexpr std::array descriptions{
        Description{"a TorchScript model", "capture", " -o OUT.fscope"},
        Description{"a Python model", "capture", " -o OUT.fscope"},
        Description{"an exported program", "capture", " -o OUT.fscope"},
        Description{"a Fusescope session", "report", ""},
        Description{"a PyTorch profiler trace", "import", " -o OUT.fscope"},
        Description{"an Nsight Systems export", "import", " -o OUT.fscope"},
        Description{"IR text", "report", ""},
        Description{"a TORCH_TRACE log", "import", " -o OUT.fscope"},
        Description{"Nsight Compute's counters", "import", " -o OUT.fscope"},
        Description{"a memory snapshot", "report", ""},
        Description{"a flight recorder's dump", "report", ""},
    };
    const FileKind kind = identify(path);
    if (kind == wanted)
        return;
    const Description& actual = descriptions.at(static_cast<std::size_t>(kind));
    refuse(path, "is ", actual.noun, ", not ",
           isModel(wanted) ? "a model" : descriptions.at(static_cast<std::size_t>(wanted)).noun,
           ". Try: fusescope ", actual.command, ' ', shellQuote(path.string()), actual.rest);
}

FileKind requireModel(const fs::path& path) {
    const FileKind kind = identify(path);
    if (!isModel(kind))
        requireKind(path, FileKind::TorchScript);
    return kind;
}

} // namespace fusescope::importers
