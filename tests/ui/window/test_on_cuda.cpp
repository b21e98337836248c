// The window on captures from the CUDA stand-in: groups, their source and their kernels are one selection.
#include "capture/interface/capture.h"
#include "tests/ui/window/user.h"
#include "ui/graph/graph_pane.h"
#include "ui/model/plain_text.h"
#include "ui/panels/graph_pair.h"
#include "ui/window/workspace.h"

#include <QTest>

using namespace fusescope;
using testing::User;

namespace {

QString built(const QString& path) {
    return qEnvironmentVariable("FUSESCOPE_BUILD_DIR") + "/" + path;
}

void runModel(User& user, const run::Request& request) {
    user.window().opener().open({ui::qs(request.settings.target.path)}, request);
    user.settle();
    if (!user.selection().document() || !user.document().run().gpuMeasured)
        qFatal("%s", qPrintable(user.window().banner().message()));
}

/// Those of the group, in any call.
std::vector<run::EventId> kernelsOf(User& user, const ir::Group& group) {
    const run::Trace& trace = user.document().trace();
    std::vector<run::EventId> kernels;
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (trace.events[id].kind == run::EventKind::Kernel && trace.events[id].node == group.node)
            kernels.push_back(id);
    return kernels;
}

/// The kernels of fusion groups that the selection holds.
std::vector<run::EventId> highlightedKernels(User& user) {
    const run::Trace& trace = user.document().trace();
    std::vector<run::EventId> kernels;
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (const run::Event& event = trace.events[id]; event.kind == run::EventKind::Kernel &&
                                                        trace.names[event.name].starts_with("fused_") &&
                                                        user.selection().isRelated(event.node))
            kernels.push_back(id);
    return kernels;
}

} // namespace

class TestOnCuda : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() {
        if (!QFile::exists(built("tests/standin/worker")))
            QSKIP("The stand-in needs a PyTorch for CUDA 13");
        qputenv("FUSESCOPE_WORKER", built("tests/standin/worker").toLocal8Bit());
    }

    void aClickOnAGroupShowsItsSourceAndSelectsItsKernels_data() {
        QTest::addColumn<int>("example");
        QTest::addColumn<bool>("backward");
        for (int index = 0; const capture::Example& each : capture::bundledExamples()) {
            if (each.request.settings.target.entry.empty()) {
                QTest::addRow("%s", each.name.c_str()) << index << false;
                QTest::addRow("%s, backward", each.name.c_str()) << index << true;
            }
            ++index;
        }
    }

    void aClickOnAGroupShowsItsSourceAndSelectsItsKernels() {
        QFETCH(int, example);
        QFETCH(bool, backward);
        const capture::Example chosen = capture::bundledExamples().at(example);
        run::Request request = chosen.request;
        request.settings.device = "cuda";
        request.settings.backward = backward;
        request.runs = backward ? 5 : 3;
        User user;
        runModel(user, request);
        VERIFY_CONTAINS(user.textOf("Times measured on"), "times are made up");
        const auto& groups = user.document().program().groups;
        QCOMPARE(groups.empty(), chosen.name == "loop-convolution");
        for (const ir::Group& group : groups) {
            const std::vector<run::EventId> kernels = kernelsOf(user, group);
            if (kernels.empty())
                continue;
            // Its kernel leads to the plan that holds it, which may be a fallback's or the backward pass's.
            user.clickEvent(kernels.back());
            QCOMPARE(user.selection().node(), group.node);
            user.press(Qt::Key_Escape);
            user.clickNode(user.window().workspace().graphs().after(), group.node);
            VERIFY_CONTAINS(user.textOf("Kernel source"), ui::qs(group.source).trimmed());
            QCOMPARE(highlightedKernels(user), kernels);
        }
    }

    void tellsGroupsThatShareAKernelsName() {
        User user;
        runModel(user, {.settings = {.target = {built("tests/models/deep_stack.pt").toStdString()},
                                     .device = "cuda"},
                        .inputs = {"f32[2,4]"},
                        .runs = 3});
        const auto& groups = user.document().program().groups;
        QCOMPARE(groups[1].kernel, groups[2].kernel);
        ui::GraphPane& after = user.window().workspace().graphs().after();
        for (const ir::GroupId group : {2, 1}) {
            const run::EventId kernel = kernelsOf(user, groups[group]).back();
            user.clickEvent(kernel);
            QCOMPARE(user.selection().eventId(), kernel);
            QCOMPARE(user.selection().node(), groups[group].node);
            QVERIFY(!user.selection().isRelated(groups[3 - group].node));

            user.clickNode(after, groups[group].node);
            QCOMPARE(user.selection().eventId(), 0);
            user.clickTab("Details");
            user.clickLink("Details", ui::qs(groups[group].kernel));
            QCOMPARE(user.selection().eventId(), kernel);
        }
    }
};

QTEST_MAIN(TestOnCuda)
#include "test_on_cuda.moc"
