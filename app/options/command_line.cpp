#include "app/options/command_line.h"

#include "app/options/options.h"
#include "capture/interface/capture.h"
#include "core/run/options.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "reports/formats.h"

#include <charconv>

namespace fusescope::app {
namespace {

constexpr int maxCount = 1'000'000'000;
constexpr auto modelHelp =
    "model.py:NAME, package.module:NAME, a .pt2 or a TorchScript file. Opening it runs its code";

CLI::Option* many(CLI::Option* positional) {
    return positional->expected(-1)->allow_extra_args()->take_all();
}

void readSize(const std::string& given, CommandLine& line) {
    const std::string text = CLI::detail::find_and_replace(lowerCase(given), "×", "x");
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

/// Only `compare` takes --variants.
void addCaptureOptions(CLI::App& command, run::Request& request) {
    Options add(command, "Capture options");
    for (const run::Option& option : run::captureOptions()) {
        if (option.flag == "--variants" && command.get_name() != "compare")
            continue;
        const auto set = [&](const run::Option::Values& values) { option.set(request, values); };
        CLI::Option* added = option.hint.empty() ? add.toggle(option.flag, option.help, [set] { set({""}); })
                                                 : add.values(option.flag, option.hint, option.help, set);
        if (option.repeats)
            added->take_all();
    }
    command.get_option("--no-verify")->excludes("--verify");
}

void addGpuOption(Options& add, capture::VirtualGpu& gpu) {
    add.value("--gpu", "NAME", run::helpOnGpus(),
              [&gpu](const std::string& given) { gpu.name = run::readGpu(given); });
}

void settleRecordOptions(capture::RecordOptions& options) {
    capture::VirtualGpu& gpu = options.gpu;
    if (gpu.worldSize > 0 && gpu.rank >= gpu.worldSize)
        throw UserError(concat("--rank counts from 0, so with --world-size ", gpu.worldSize,
                               " it is at most ", gpu.worldSize - 1, '.'));
    if (const char* flag = gpu.worldSize > 0   ? "--world-size"
                           : gpu.noValues      ? "--no-values"
                           : !gpu.name.empty() ? "--gpu"
                                               : nullptr)
        options.device = run::deviceForPreviewOption(options.device, flag);
    gpu.noValues = gpu.noValues || gpu.worldSize > 0;
    options.verify = options.verify || !options.reproducers.empty();
    if (options.verify && gpu.noValues)
        throw UserError(concat("--verify needs the values that ",
                               gpu.worldSize > 0 ? "--world-size" : "--no-values", " leaves out."));
}

void addRecordOptions(CLI::App& command, CommandLine& line) {
    Options add(command);
    add.text("-o,--output", "OUT.fscope", "The session to write", line.output)->required();
    add.choice("--device", "auto|cuda|preview|cpu", "preview runs the program on a virtual GPU",
               line.recording.device);
    capture::VirtualGpu& gpu = line.recording.gpu;
    addGpuOption(add, gpu);
    add.flag("--no-values", "Preview computes no large tensor, and discards what the program writes",
             gpu.noValues);
    CLI::Option* world = add.number("--world-size", "N", "Preview runs the program alone, as one of N ranks",
                                    gpu.worldSize, 1, 1'000'000);
    add.number("--rank", "R", "Which of those ranks. Default: 0", gpu.rank, 0, 999'999)->needs(world);
    add.number("--steps", "N", "End the program after N steps, with status 0", line.recording.mostSteps, 1,
               maxCount);
    add.flag("--verify", "Check compiled calls against eager PyTorch, and find the first NaN",
             line.recording.verify);
    add.text("--reproducers", "FOLDER", "Verify, and save a script with the inputs of each call that fails",
             line.recording.reproducers);
    add.flag("--keep-caches", "Let PyTorch's compile caches hit, so that start-up takes its true time",
             line.recording.keepCaches);
    for (const char* flag : {"--mode", "--dynamic", "--strategy", "--set"}) {
        const run::Option& option = run::captureOption(flag);
        add.value(flag, option.hint, option.repeats ? option.help : "In place of the program's own",
                  [&line, flag](const std::string& given) {
                      line.recording.overrides.add({flag, given});
                  })
            ->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll
                                                 : CLI::MultiOptionPolicy::Throw);
    }
    add.flag("--try-advice", "Run the program again with each setting that a finding advises",
             line.capture.tryAdvice);
    add.value(
        "--calls", "FIRST..LAST", "Keep the timelines of these calls too", [&line](const std::string& given) {
            constexpr int mostCalls = 10'000;
            const std::size_t dots = given.find("..");
            const int first = line.recording.firstCall = readNumber(given.substr(0, dots), 1, maxCount);
            line.recording.lastCall =
                dots == given.npos ? first : readNumber(given.substr(dots + 2), first, first + mostCalls - 1);
        });
}

void addFitOptions(CLI::App& command, CommandLine& line) {
    Options add(command);
    add.value("--range", "FIRST..LAST", "The values to search among, for each {} in the command",
              [&line](const std::string& given) {
                  const std::size_t dots = given.find("..");
                  line.fitFrom = readNumber(given.substr(0, dots), 1, maxCount);
                  line.fitTo = dots == given.npos
                                   ? line.fitFrom
                                   : readNumber(given.substr(dots + 2), line.fitFrom, maxCount);
              })
        ->required();
    addGpuOption(add, line.recording.gpu);
    add.number("--world-size", "N", "Run the program alone, as one of N ranks", line.recording.gpu.worldSize,
               1, 1'000'000);
    add.number("--steps", "N", "End each try after N steps. Default: after three of an optimizer's",
               line.recording.mostSteps, 1, maxCount);
    add.value("--set", "NAME=VALUE", run::captureOption("--set").help,
              [&line](const std::string& given) {
                  line.recording.overrides.add({"--set", given});
              })
        ->take_all();
    add.flag("--json", "Print JSON", line.json);
}

void addReportOptions(Options add, CommandLine& line) {
    CLI::Option* json = add.flag("--json", "Print JSON", line.json);
    add.value("--only", "KEY,...", "Only these keys of the JSON, such as findings,diagnosis",
              [&line](const std::string& given) {
                  for (const std::string_view key : split(given, ','))
                      line.only.push_back(lowerCase(trim(key)));
              })
        ->take_all()
        ->needs(json);
    add.value("--gpu", "NAME", "Estimate the session's work on that GPU",
              [&line](const std::string& given) { line.estimatedGpu = run::readGpu(given); });
}

void addDiffOptions(CLI::App& command, CommandLine& line) {
    Options add(command);
    add.files("A", "The session, trace or baseline from before", line)->required();
    add.files("B", "The one from after", line)->required();
    CLI::Option* json = add.flag("--json", "Print JSON", line.json);
    add.flag("--markdown", "Print a summary for a pull request", line.markdown)->excludes(json);
    add.number("--fail-on-regression", "PERCENT",
               "Exit with status 3 if B's steady call takes over this much longer than A's, or B has a new "
               "graph break or recompilation",
               line.gate.percent, 0.0, 1e6)
        ->transform(
            [](const std::string& given) { return given.substr(0, given.find_last_not_of("% ") + 1); });
    add.value("--fail-on", "WHAT,...",
              "Exit with status 3 if B has more launches, waits, breaks or recompilations, or more "
              "memory:PERCENT or estimate:PERCENT",
              [&line](const std::string& given) {
                  for (const std::string_view limit : split(given, ','))
                      line.gate.add(limit);
              })
        ->take_all();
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
        add.number("--plan", "N", "The plan that --pass is in. Default: the first that has a graph",
                   line.plan, 1, maxCount);
        return add.text("--pass", "NAME|INDEX", help, line.pass);
    };

    CLI::App* capture = command(Command::Capture, "capture", "Run a model and record a session");
    Options(*capture).files("MODEL", modelHelp, line)->required();
    Options(*capture).text("-o,--output", "OUT.fscope", "The session to write", line.output)->required();
    addCaptureOptions(*capture, line.capture);

    CLI::App* compare = command(Command::Capture, "compare",
                                "Run variants of a model: which is faster, and is it still right?");
    Options comparing(*compare);
    comparing.files("MODEL", modelHelp, line)->required();
    comparing
        .text("-o,--output", "OUT.fscope", "The session to write, with a run for each variant", line.output)
        ->required();
    addCaptureOptions(*compare, line.capture);
    compare->get_option("--variants")->required();

    addRecordOptions(*command(Command::Record, "record",
                              "Record a program of your own: record -o OUT.fscope -- COMMAND..."),
                     line);
    addFitOptions(
        *command(Command::Fit, "fit",
                 "Find the largest batch or length that fits a GPU: fit --range 1..512 -- COMMAND {}"),
        line);
    Options finishing(*command(Command::FinishRecord, "finish-record",
                               "Make a session of a recording that could not be saved"));
    finishing.files("FOLDER", "The one that `record` named", line);
    finishing.text("-o,--output", "OUT.fscope", "The session to write", line.output)->required();
    finishing.number("--after", "PROCESS", "", line.finishAfter, 1, maxCount)->group("");
    finishing.text("--raised", "TEXT", "", line.raised)->group("");

    Options(*command(Command::BuildValues, "build-values", "Build preview's values for a PyTorch")->group(""))
        .files("TORCH", "The folder of its package", line)
        ->required();
    Options environment(
        *command(Command::PreviewEnvironment, "preview-environment", "Print preview's variables")->group(""));
    environment.files("FOLDER", "A scratch folder", line)->required();
    addGpuOption(environment, line.recording.gpu);
    many(Options(*command(Command::DiscardWrites, "discard-writes", "Run the command after --")->group(""))
             .files("FOLDER", "A scratch folder, and others that it may change", line))
        ->required();

    command(Command::Serve, "serve", "The other end of --remote and --launcher")->group("");

    addReportOptions(onSession(command(Command::Report, "report", "Summarise a session")), line);
    Options query(*command(Command::Query, "query", "Run SQL over a session or a trace"));
    query.files("SESSION", "A session or a bundle, or a trace to import on the way", line)->required();
    query
        .value("SQL", "", "One SELECT, over tables such as steps, ops, modules, findings and events",
               [&line](const std::string& given) { line.sql = given; })
        ->required();
    query.flag("--json", "Print JSON", line.json);

    Options show = onSession(command(Command::Show, "show", "Print a pass's graph or a group's kernel"));
    CLI::Option* pass =
        addPass(show, "A pass's name or number, or a stage such as profiled, dynamo or optimized");
    CLI::Option* kernel = show.number("--kernel,--cuda", "GROUP_ID",
                                      "A fusion group, as `report` numbers them", line.group, 1, maxCount)
                              ->excludes(pass);
    show.choice("--as", "source|loops|ttir|ttgir|ptx|sass", "Which form of the kernel. Default: source",
                line.form)
        ->needs(kernel);
    addDiffOptions(*command(Command::Diff, "diff", "Show what changed between two sessions or traces"), line);

    command(Command::Doctor, "doctor", "Say which PyTorch, GPU, driver and CUPTI were found");
    Options(
        *command(Command::BuildCapture, "build-capture", "Build capture for your version of PyTorch, once"))
        .flag("--force", "Build it even if capture already works", line.force);

    Options importing(
        *command(Command::Import, "import", "Make a session of profiler traces, IR text or logs"));
    many(importing.files("FILE",
                         "A TORCH_TRACE folder, a PyTorch profiler trace or an Nsight Systems SQLite export "
                         "for each rank, or IR "
                         "text (- for standard input)",
                         line))
        ->required();
    importing.text("--counters", "NCU_FILE",
                   "Nsight Compute's CSV, to put on the kernels of a session or a trace", line.counters);
    importing.text("-o,--output", "OUT.fscope", "The session to write", line.output)->required();

    std::vector<std::string_view> formats;
    for (const reports::Format& format : reports::exportFormats())
        formats.push_back(format.name);
    Options exporting =
        onSession(command(Command::Export, "export", "Write a session for other people and tools"));
    exporting
        .choice("--format", join(formats, "|"),
                "A zip or a summary for a bug report, a script for one fusion group, the session, a web "
                "page, a trace for "
                "Perfetto, a table of events, a baseline for `diff`, or a picture of a graph",
                line.format)
        ->required();
    exporting.flag("--redact", "Take out names, paths, source text, constants and notes",
                   line.exporting.redact);
    exporting.flag("--keep-notes", "With --redact, keep the notes as they were written",
                   line.exporting.keepNotes);
    exporting.flag("--whole-sources",
                   "Keep whole Python files, not only the functions that the session points into",
                   line.exporting.wholeSources);
    exporting.flag("--with-model", "Put the model, with its weights, in the bundle",
                   line.exporting.withModel);
    exporting.flag("--with-inputs", "Put the files that inputs were read from in the bundle",
                   line.exporting.withInputs);
    exporting.number("--group", "GROUP_ID",
                     "The reproducer's group. Default: the one to blame, or the only one",
                     line.exporting.group, 1, maxCount);
    addPass(exporting, "The graph to draw, named as for `show`. Default: the plan's last");
    exporting.text("--open", "LEVELS|all",
                   "How many levels of modules to draw open. Default: as the window starts", line.open);
    exporting.flag("--plumbing", "Draw constants, attribute reads and lists too", line.exporting.plumbing);
    exporting.text("-o,--output", "OUT", "The file to write, or - for standard output", line.output)
        ->required();
}

void useExample(const std::string& name, CommandLine& line) {
    std::vector<std::string> names;
    for (const capture::Example& example : capture::bundledExamples()) {
        names.push_back(example.name);
        if (!name.empty() && name != example.name)
            continue;
        line.files = {example.request.settings.target.text()};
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
    // The recorded command's words are its own, whatever they look like.
    if (const std::string_view first = argc > 1 ? argv[1] : "";
        first == "record" || first == "fit" || first == "discard-writes") {
        const auto* dashes = std::find(argv, argv + argc, std::string_view("--"));
        line.recorded.assign(std::min(dashes + 1, argv + argc), argv + argc);
        argc = static_cast<int>(dashes - argv);
    }
    CLI::App app("Fusescope shows what torch.compile and TorchScript do to a model, and what that costs.\n"
                 "Without a command it opens the window, or prints the report where there is no display.",
                 "fusescope");
    app.set_version_flag("--version", "fusescope " + version());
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
    add.choice("--theme", "light|dark", "The window's colours. Default: as last time", line.theme);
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
    if (line.command == Command::Show && line.pass.empty() && line.group == 0)
        throw UserError("show needs --pass or --kernel. `fusescope report` lists the passes and groups.");
    if ((line.command == Command::Record || line.command == Command::DiscardWrites) && line.recorded.empty())
        throw UserError(
            "record needs a command after --, as in: fusescope record -o run.fscope -- python train.py");
    if (line.command == Command::Fit &&
        std::ranges::none_of(line.recorded, [](const std::string& word) { return contains(word, "{}"); }))
        throw UserError("fit needs a command after --, with {} for the value, as in: fusescope fit --range "
                        "1..512 -- python train.py --batch-size {}");
    line.recording.gpu.noValues = line.recording.gpu.noValues || line.command == Command::Fit;
    settleRecordOptions(line.recording);
    if (example)
        useExample(*example, line);
    if (!line.files.empty())
        line.capture.settings.target = run::Target::parse(line.files[0]);
    if (line.command == Command::Capture)
        line.capture.output = line.output;
    return line;
}

} // namespace fusescope::app
