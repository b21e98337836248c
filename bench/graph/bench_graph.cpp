// bench_graph [--no-dot] [SESSION...]: see docs/benchmarks.md.

#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "importers/bundle.h"
#include "sessions/session.h"
#include "tests/support/program_builder.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/minimap.h"

#include <QApplication>
#include <QElapsedTimer>
#include <QProcess>

#include <malloc.h>
#include <sys/resource.h>

#include <cstdio>
#include <fstream>

using namespace fusescope;

namespace {

constexpr int dotLimitMs = 120'000;
constexpr auto dotCommand = "ulimit -v 8000000; exec dot -Tsvg";

template <class Work>
double milliseconds(Work work) {
    QElapsedTimer timer;
    timer.start();
    work();
    return static_cast<double>(timer.nsecsElapsed()) / 1e6;
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

/// A view as large as one of the window's two at 1920×1080, fed as a pane feeds it.
class Viewer {
public:
    Viewer() {
        view.resize(640, 640);
        view.show();
        QObject::connect(&job_, &ui::LayoutJob::finished, &view, &ui::GraphView::setPicture);
    }

    /// Until it is painted.
    void show(const ui::DocumentPtr& document, ir::PassId pass, int levels, ir::PassId compared = 0) {
        job_.start({.document = document,
                    .pass = pass,
                    .comparedPass = compared,
                    .open = {levels},
                    .openChosen = true});
        while (job_.isRunning())
            QApplication::processEvents(QEventLoop::WaitForMoreEvents);
        view.showStart();
        view.repaint();
    }

    double frameMs() {
        std::vector<double> times;
        for (int frame = 0; frame < 120; ++frame)
            times.push_back(milliseconds([&] {
                view.moveBy({0, frame < 60 ? -2.0 : 2.0}, 1, {});
                view.repaint();
            }));
        return median(times);
    }

    ui::GraphView view{nullptr};

private:
    ui::Minimap minimap_{view};
    ui::LayoutJob job_;
};

/// The graph without containers, and without constants, attribute reads and the construction of lists.
/// With `folded`, also without all else that the window folds away.
QByteArray flatDot(const ir::Graph& graph, bool folded) {
    const layout::Wiring wiring = layout::wire(graph, {.showPlumbing = !folded});
    const auto drawnAs = [&](int node) {
        return graph[node].kind == ir::kind::result && graph.parentOf(node) >= 0 ? graph.parentOf(node)
                                                                                 : node;
    };
    const auto removed = [&](int node) {
        const std::string& kind = graph[node].kind;
        return !folded &&
               (kind == ir::kind::constant || kind == ir::kind::getAttr || kind == "prim::ListConstruct");
    };
    std::string text = "strict digraph { node [shape=box];\n";
    for (int node = 0; node < graph.size(); ++node)
        if (wiring.shown[node] && drawnAs(node) == node && !removed(node))
            text += std::to_string(node) + " [label=\"" + graph[node].kind + "\"];\n";
    std::vector<std::vector<int>> elements(graph.size()); // Of removed lists.
    for (const layout::Flow& flow : wiring.flows) {
        for (const int from :
             removed(flow.from.node) ? elements[flow.from.node] : std::vector{flow.from.node}) {
            if (!removed(flow.to.node))
                text += std::to_string(from) + " -> " + std::to_string(drawnAs(flow.to.node)) + ";\n";
            else if (graph[flow.to.node].kind != ir::kind::getAttr)
                elements[flow.to.node].push_back(from);
        }
    }
    return QByteArray::fromStdString(text + "}\n");
}

/// Processor time, so that a busy machine counts against us and never against dot.
double childProcessorMs() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

void timeDot(const ir::Graph& graph, bool folded, double ours) {
    const QByteArray text = flatDot(graph, folded);
    QProcess dot;
    dot.setStandardOutputFile(QProcess::nullDevice());
    const double before = childProcessorMs();
    dot.start("sh", {"-c", dotCommand});
    dot.write(text);
    dot.closeWriteChannel();
    const bool finished = dot.waitForFinished(dotLimitMs);
    dot.kill();
    dot.waitForFinished();
    const double time = childProcessorMs() - before;
    const char* ending = !finished                                                         ? ", stopped"
                         : dot.exitStatus() != QProcess::NormalExit || dot.exitCode() != 0 ? ", failed"
                                                                                           : "";
    std::printf("  dot on the flat graph%s: %.0f ms%s, %.0f times as long\n",
                folded ? ", folded as ours" : "", time, ending, time / ours);
}

double statusMegabytes(const std::string& field) {
    std::ifstream status("/proc/self/status");
    double kilobytes = 0;
    for (std::string word; status >> word;)
        if (word == field)
            status >> kilobytes;
    return kilobytes / 1000;
}

void benchAllOpen(const ui::Document& document, ir::GraphId graph) {
    const auto& types = document.index<ir::ValueTypes>();
    std::vector<double> times;
    double peak = 0;
    for (int attempt = 0; attempt < 5; ++attempt) {
        layout::forgetArrangements();
        malloc_trim(0);
        std::ofstream("/proc/self/clear_refs") << "5"; // Resets the peak.
        const double before = statusMegabytes("VmRSS:");
        times.push_back(milliseconds([&] {
            layout::Scene::make(std::make_shared<const layout::Outline>(document.program(), graph), types,
                                {layout::OpenState::everything});
        }));
        peak = std::max(peak, statusMegabytes("VmHWM:") - before);
    }
    std::printf("  layout with everything open: %.0f ms, %.1f MB\n", median(times), peak);
}

void benchSteps(Viewer& viewer, const ui::DocumentPtr& document, ir::PassId from) {
    const ir::Program& program = document->program();
    std::vector<double> steps;
    for (const ir::PassId pass : ir::passesOf(program, ir::topPlan))
        if (pass > from && ir::passChanged(program, pass))
            steps.push_back(
                milliseconds([&] { viewer.show(document, pass, 2, ir::previousPass(program, pass)); }));
    if (!steps.empty())
        std::printf("  a step to the next pass: median %.0f ms, longest %.0f ms\n", median(steps),
                    *std::max_element(steps.begin(), steps.end()));
}

/// With a few passes that each change one node.
ir::Program steppedLstm(int nodes) {
    ir::Program program = testing::unrolledLstm(nodes).program;
    for (int pass = 1; pass <= 6; ++pass) {
        ir::Snapshot snapshot = program.graphs[pass];
        ir::VersionId& version = snapshot[snapshot.size() * pass / 8];
        ir::Node changed = program.versions[version];
        changed.attributes.push_back({"pass", std::to_string(pass)});
        version = program.versions.add(changed);
        program.passes.add({ir::topPlan, "Change", ir::Stage::Step, program.graphs.add(snapshot)});
    }
    return program;
}

void benchSession(const std::string& path, bool withDot) {
    const ui::DocumentPtr document = ui::Document::create(importers::openSession(path).runs);
    const ir::Program& program = document->program();
    const ir::PassId inlined = std::max(ir::passAt(program, ir::topPlan, ir::Stage::Inlined), 1);
    const ir::GraphId graph = program.passes[inlined].graph;
    Viewer viewer;
    layout::forgetArrangements();
    const double first = milliseconds([&] { viewer.show(document, inlined, 2); });
    std::printf("%s: %d nodes; first picture, of %d boxes: %.0f ms\n", document->run().name.c_str(),
                ir::countNodes(program, graph), viewer.view.scene()->boxCount(), first);

    benchSteps(viewer, document, inlined);
    benchAllOpen(*document, graph);
    if (withDot)
        for (const bool folded : {false, true})
            timeDot(ir::Graph(program, graph), folded, first);
}

void benchSize(int nodes) {
    const ui::DocumentPtr document = ui::Document::create({.program = steppedLstm(nodes)});
    std::printf("%d nodes\n", nodes);
    benchAllOpen(*document, 1);
    Viewer viewer;
    viewer.show(document, 1, 2);
    benchSteps(viewer, document, 1);
    viewer.show(document, 1, layout::OpenState::everything);
    viewer.view.showItem(viewer.view.scene()->outline().itemOf(nodes / 2));
    const double readable = viewer.frameMs();
    viewer.view.fit();
    std::printf("  a frame while panning: %.2f ms readable, %.2f ms fitted\n", readable, viewer.frameMs());
}

} // namespace

int main(int argc, char** argv) try {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    QStringList paths = QApplication::arguments().mid(1);
    const bool withDot = paths.removeAll("--no-dot") == 0;
    for (const QString& path : paths)
        benchSession(path.toStdString(), withDot);
    for (const int nodes : {1'000, 10'000, 100'000})
        benchSize(nodes);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
