#include "app/options/command_line.h"

#include "app/options/options.h"
#include "core/inputs/spec.h"
#include "core/inputs/strategy.h"
#include "core/inputs/variant.h"
#include "core/support/text.h"
#include "sessions/examples.h"
#include "sessions/installation.h"

#include <charconv>

namespace fusescope::app {
namespace {

constexpr int maxCount = 1'000'000'000;

CLI::Option* many(CLI::Option* positional) {
    return positional->expected(-1)->allow_extra_args()->take_all();
}

bool isNumbered(std::string_view text, std::string_view prefix) {
    return text.starts_with(prefix) && text.size() > prefix.size() && text.size() <= prefix.size() + 3 &&
           text.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
}

std::string readDevice(const std::string& given) {
    std::string device = CLI::detail::to_lower(given);
    if (device != "auto" && device != "cuda" && device != "preview" && device != "cpu" &&
        !isNumbered(device, "cuda:"))
        throw UserError(concat("Expected auto, cuda, cuda:N, preview or cpu, not '", given, "'."));
    return device;
}

std::string readArchitecture(const std::string& given) {
    std::string digits = CLI::detail::to_lower(given);
    std::erase_if(digits, [](char letter) { return letter == '.' || letter == '_'; });
    digits.erase(0, digits.starts_with("sm") ? 2 : 0);
    const bool hasSuffix = digits.ends_with('a') || digits.ends_with('f');
    if (!isNumbered(digits.substr(0, digits.size() - (hasSuffix ? 1 : 0)), ""))
        throw UserError(concat("Expected a GPU architecture such as sm_90, not '", given, "'."));
    return "sm_" + digits;
}

void readSize(const std::string& given, CommandLine& line) {
    const std::string text = CLI::detail::find_and_replace(CLI::detail::to_lower(given), "×", "x");
    const auto read = [](std::string_view part, int& side) {
        const std::string_view digits = trim(part);
        return std::from_chars(digits.begin(), digits.end(), side).ptr == digits.end() && side >= 480 &&
               side <= 8192;
    };
    const std::vector<std::string_view> sides = split(text, 'x');
    if (sides.size() != 2 || !read(sides[0], line.width) || !read(sides[1], line.height))
        throw UserError(
            concat("Expected a size such as 1920x1080, each side from 480 to 8192, not '", given, "'."));
}

void addCaptureOptions(CLI::App& command, sessions::CaptureRequest& request) {
    Options add(command, "Capture options");
    inputs::CaptureSettings& settings = request.settings;
    add.value("--inputs", "SPEC", "One call's arguments, such as 'f32[8,128]'. Repeatable. Default: inferred",
              [&](const std::string& spec) {
                  inputs::parse(spec);
                  request.inputs.push_back(spec);
              })
        ->take_all();
    add.number("--runs", "N",
               "Calls for each --inputs. Default: until the plan settles, then enough to time it",
               request.runs, 0, maxCount);
    add.value("--device", "DEVICE",
              "auto (default), cuda[:N], preview (the GPU's plan, run on the CPU) or cpu",
              [&](const std::string& given) { settings.device = readDevice(given); });
    add.text("--method", "NAME", "The method to call. Default: forward", settings.method);
    add.flag("--backward", "Turn grad mode on, and run a backward pass after each call", settings.backward);
    add.value("--strategy", "STEPS", "The fusion strategy. Default: static:2,dynamic:10",
              [&](const std::string& given) { settings.strategy = inputs::parseStrategy(given); });
    add.number("--profiled-runs", "N", "Calls that are profiled before a plan is optimized. Default: 1",
               settings.profiledRuns, 1, maxCount);
    add.choice("--executor", {"profiling", "bailout"}, "bailout is the design of PyTorch 1.5",
               settings.executor);
    add.value("--load-library", "PATH", "A library of custom operators. Repeatable",
              [&](const std::string& path) { settings.libraries.push_back(path); })
        ->take_all();
    CLI::Option* verify = add.flag(
        "--verify", "Check the results of every call, not only of those that differ, however long it takes",
        request.verify);
    add.flag("--no-verify", "Do not check the results against an unoptimized run's", request.verify, false)
        ->excludes(verify);
    add.text("--expect", "FILE", "Compare the outputs with those saved in a .npy or .pt file, or a folder",
             request.expect);
    add.text("--save-io", "DIR", "Write the first call's inputs and outputs there as .npy files",
             request.saveIo);
    add.flag("--nodes-only", "Do not record the ops inside nodes, which costs less", settings.recordOps,
             false);
    add.value("--arch", "sm_NN", "The architecture that PTX is built for. Default: the GPU's, or sm_90",
              [&](const std::string& given) { settings.architecture = readArchitecture(given); });
    add.number("--seed", "N", "The seed of the inputs' values. Default: 0", settings.seed, std::uint64_t{0},
               UINT64_MAX);
    add.number("--timeout", "SECONDS", "End the capture after this long, keeping what it recorded",
               request.timeoutSeconds, 0.0, 1e9);
    add.text("--remote", "HOST",
             "Capture there, over ssh. Files that are here are sent, and others looked for there",
             request.remote);
    add.text("--launcher", "COMMAND", "Start capture through a scheduler, such as 'srun -G1'",
             request.launcher);
    add.text("--remote-fusescope", "COMMAND", "How to start Fusescope on the host or in the job",
             request.remoteFusescope);
}

void addDiffOptions(CLI::App& command, CommandLine& line) {
    Options add(command);
    add.files("A", "The session or trace from before", line)->required();
    add.files("B", "The one from after", line)->required();
    add.flag("--json", "Print JSON", line.json);
    add.number("--fail-on-regression", "PERCENT",
               "Exit with status 3 if B's steady call takes over this much longer than A's",
               line.regressionPercent, 0.0, 1e6)
        ->transform(
            [](const std::string& given) { return given.substr(0, given.find_last_not_of("% ") + 1); });
    add.number("--run-a", "N", "Which of A's runs, from 1", line.runA, 1, maxCount);
    add.number("--run-b", "N", "Which of B's runs, from 1", line.runB, 1, maxCount);
}

void addSessionCommands(CLI::App& app, CommandLine& line) {
    const auto command = [&](Command which, const char* name, const char* help) {
        CLI::App& added = *app.add_subcommand(name, help)->group("Commands");
        added.callback([&line, which] { line.command = which; });
        return &added;
    };
    const auto onSession = [&](CLI::App* added) {
        Options add(*added);
        add.files("SESSION", "A session or a bundle, or a trace or IR text to import on the way", line)
            ->required();
        add.number("--run", "N", "Which of the session's runs, from 1", line.run, 1, maxCount);
        return add;
    };
    const auto addPass = [&](Options& add, const char* help) {
        add.number("--plan", "N", "The plan that --pass is in. Default: 1, the top-level plan", line.plan, 1,
                   maxCount);
        return add.text("--pass", "NAME|INDEX", help, line.pass);
    };

    CLI::App* capture = command(Command::Capture, "capture", "Run a model and record a session");
    Options(*capture).files("MODEL", "A TorchScript file. Opening it runs its code", line)->required();
    Options(*capture).text("-o,--output", "OUT.fscope", "The session to write", line.output)->required();
    addCaptureOptions(*capture, line.capture);

    CLI::App* compare = command(Command::Capture, "compare",
                                "Run variants of a model: which is faster, and is it still right?");
    Options comparing(*compare);
    comparing.files("MODEL", "A TorchScript file. Opening it runs its code", line)->required();
    std::vector<std::string_view> changes;
    for (const inputs::Change& change : inputs::allChanges())
        changes.push_back(change.name);
    comparing
        .value("--variants", "A,B,...",
               concat("Of ", join(changes, ", "), ". They combine, as in frozen+fp16"),
               [&](const std::string& given) { line.capture.variants = inputs::parseVariants(given); })
        ->required();
    comparing
        .text("-o,--output", "OUT.fscope", "The session to write, with a run for each variant", line.output)
        ->required();
    addCaptureOptions(*compare, line.capture);

    command(Command::Serve, "serve", "The other end of --remote and --launcher")->group("");

    onSession(command(Command::Report, "report", "Summarise a session"))
        .flag("--json", "Print JSON", line.json);

    Options show = onSession(command(Command::Show, "show", "Print a pass's graph or a group's CUDA source"));
    CLI::Option* pass = addPass(show, "A pass's name or number, or saved, inlined, profiled or optimized");
    show.number("--cuda", "GROUP_ID", "A fusion group, as `report` numbers them", line.cudaGroup, 1, maxCount)
        ->excludes(pass);

    addDiffOptions(*command(Command::Diff, "diff", "Show what changed between two sessions or traces"), line);

    command(Command::Doctor, "doctor", "Say which PyTorch, GPU, driver and CUPTI were found");
    Options(
        *command(Command::BuildCapture, "build-capture", "Build capture for your version of PyTorch, once"))
        .flag("--force", "Build it even if capture already works", line.force);

    Options importing(
        *command(Command::Import, "import", "Make a session of profiler traces, IR text or a JIT log"));
    many(importing.files("FILE",
                         "A PyTorch profiler trace or an Nsight Systems SQLite export for each rank, or IR "
                         "text (- for standard input)",
                         line))
        ->required();
    importing.text("-o,--output", "OUT.fscope", "The session to write", line.output)->required();

    Options exporting =
        onSession(command(Command::Export, "export", "Write a session for other people and tools"));
    exporting
        .choice("--format",
                {"bundle", "markdown", "reproducer", "session", "html", "chrome", "csv", "svg", "dot"},
                "A zip or a summary for a bug report, a script for one fusion group, the session, a web "
                "page, a trace for "
                "Perfetto, a table of events, or a picture of a graph",
                line.format)
        ->required();
    exporting.flag("--redact", "Take out names, paths, source text, constants and notes", line.redact);
    exporting.flag("--keep-notes", "With --redact, keep the notes as they were written", line.keepNotes);
    exporting.flag("--with-model", "Put the model, with its weights, in the bundle", line.withModel);
    exporting.flag("--with-inputs", "Put the files that inputs were read from in the bundle",
                   line.withInputs);
    exporting.number("--group", "GROUP_ID",
                     "The reproducer's group. Default: the one to blame, or the only one", line.group, 1,
                     maxCount);
    addPass(exporting, "The graph to draw, named as for `show`. Default: the plan's last");
    exporting.text("--open", "LEVELS|all",
                   "How many levels of modules to draw open. Default: as the window starts", line.open);
    exporting.flag("--plumbing", "Draw constants, attribute reads and lists too", line.plumbing);
    exporting.text("-o,--output", "OUT", "The file to write, or - for standard output", line.output)
        ->required();
}

void useExample(const std::string& name, CommandLine& line) {
    std::vector<std::string> names;
    for (const sessions::Example& example : sessions::bundledExamples()) {
        names.push_back(example.name);
        if (!name.empty() && name != example.name)
            continue;
        line.files = {example.request.settings.model};
        if (line.capture.inputs.empty()) {
            line.capture.inputs = example.request.inputs;
            line.capture.runs = line.capture.runs ? line.capture.runs : example.request.runs;
        }
        return;
    }
    throw UserError(names.empty()
                        ? "This build has no examples: they are built along with capture."
                        : concat("No example is called '", name, "'. There are: ", join(names, ", "), '.'));
}

} // namespace

std::optional<CommandLine> parseCommandLine(int argc, const char* const* argv) {
    CommandLine line;
    CLI::App app("Fusescope shows what PyTorch's profiling executor does to a TorchScript model, and what "
                 "that costs.\n"
                 "Without a command it opens the window, or prints the report where there is no display.",
                 "fusescope");
    app.set_version_flag("--version", "fusescope " + sessions::version());
    app.require_subcommand(0, 1);
    app.get_formatter()->label("SUBCOMMAND", "COMMAND");

    Options add(app);
    std::optional<std::string> example;
    CLI::Option* files = many(add.files(
        "FILE", "A model, a session, IR text (- for standard input), or one trace for each rank", line));
    add.value("--example", "[NAME]", "Open the bundled example with the name that follows, or the first",
              [&](const std::string& name) { example = name; })
        ->type_size(0, 1)
        ->excludes(files);
    add.text("--screenshot", "OUT.png", "Save a picture of the window and exit. Needs no display",
             line.screenshot);
    add.value("--size", "WxH", "The window's size, such as 1920x1080",
              [&](const std::string& given) { readSize(given, line); });
    add.choice("--theme", {"light", "dark"}, "The window's colours. Default: as last time", line.theme);
    addSessionCommands(app, line);
    addCaptureOptions(app, line.capture);

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        const auto chosen = app.get_subcommands();
        throw UserError(concat(error.what(), ". See fusescope ",
                               chosen.empty() ? "" : chosen[0]->get_name() + ' ', "--help."));
    }
    if (line.command != Command::Window && !app.parse_order().empty())
        throw UserError(
            concat("The command comes first: fusescope ", app.get_subcommands()[0]->get_name(), " ..."));
    if (line.command == Command::Show && line.pass.empty() && line.cudaGroup == 0)
        throw UserError("show needs --pass or --cuda. `fusescope report` lists the passes and groups.");
    if (example)
        useExample(*example, line);
    if (!line.files.empty())
        line.capture.settings.model = line.files[0];
    if (line.command == Command::Capture)
        line.capture.output = line.output;
    return line;
}

} // namespace fusescope::app
