#include "core/ir/torchscript/parser.h"

#include "core/ir/torchscript/kernel_text.h"
#include "core/ir/torchscript/plans.h"
#include "core/ir/torchscript/prefixes.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <utility>

namespace fusescope::ir {
namespace {

using text::Line;

bool startsKernel(const Line& line) {
    return line.isLogged() && (line.text == loopNestHeading || line.text == cudaHeading);
}

bool isFxGraph(std::string_view text) {
    return contains(text, "= placeholder[target=") || contains(text, "class GraphModule(");
}

/// Finds the graphs and kernels among the prose and the log's other messages.
class TextReader {
public:
    explicit TextReader(std::string_view text) : lines_(text) {}

    ParsedText read(const std::function<void(double)>& progress) && {
        for (double told = 0; lines_.skipFiller(false), !lines_.atEnd();) {
            const Line line = lines_.current();
            sawLog_ = sawLog_ || line.isLogged();
            if (const auto start = text::graphStart(line))
                readGraph(line, line.text.substr(0, *start));
            else if (startsKernel(line))
                readKernel(line);
            else
                readOther(line);
            if (progress && lines_.shareDone() > told + 0.01)
                progress(told = lines_.shareDone());
        }
        const std::vector<text::History> histories = std::move(sorter_).finish();
        if (histories.empty())
            throw UserError(whyNoGraph());
        if (damaged_ > 0)
            result_.warnings.push_back(
                concat("Left out ", plural(damaged_, "graph"), " that could not be read; ",
                       damaged_ > 1 ? "for the first, see " : "see ", firstFault_, '.'));
        result_.isLog = !histories.front().isPrinted;
        text::addPlans(histories, result_);
        return std::move(result_);
    }

private:
    void readGraph(const Line& first, std::string_view sameLine) {
        if (++graphs_ > maxTextGraphs)
            throw UserError(concat("line ", first.number, ": there are more graphs than the limit of ",
                                   formatCount(maxTextGraphs), ". Log fewer passes or calls"));
        const Line heading = std::exchange(heading_, {});
        firstStray_ = 0;
        try {
            text::WrittenGraph graph = text::readGraph(lines_);
            sorter_.addGraph(sameLine.empty() && heading.origin == first.origin ? heading.text : sameLine,
                             first, std::move(graph));
        } catch (const UserError& error) {
            // A log is often cut short, and its other graphs are good. A printed graph was chosen by someone.
            if (!first.isLogged())
                throw;
            noteDamage(error.what());
            inDamagedGraph_ = true;
            if (lines_.current().number == first.number)
                lines_.advance();
            return;
        }
        inDamagedGraph_ = false;
    }

    void readKernel(const Line& first) {
        std::string message;
        do {
            message.append(message.empty() ? first.text : lines_.current().indented).push_back('\n');
            do
                lines_.advance();
            while (!lines_.atEnd() && !lines_.current().isLogged() && lines_.current().text.empty());
        } while (lines_.current().origin == first.origin && !startsKernel(lines_.current()));
        sorter_.addKernel(message);
    }

    void readOther(const Line& line) {
        if (text::looksLikeNode(line.text)) {
            firstStray_ = firstStray_ != 0 ? firstStray_ : line.number;
        } else if (line.text.starts_with("return (%") && firstStray_ != 0 && !inDamagedGraph_) {
            noteDamage(lacksStart());
            firstStray_ = 0;
        } else if (line.isLogged() || !heading_.isLogged()) {
            heading_ = line;
            sorter_.addMessage(line.text);
        }
        lines_.advance();
    }

    void noteDamage(const std::string& fault) {
        if (damaged_++ == 0)
            firstFault_ = fault;
    }

    std::string lacksStart() const {
        return concat("line ", firstStray_,
                      ": this node is in no graph, as no line before it starts with 'graph('");
    }

    std::string whyNoGraph() const {
        if (damaged_ > 0)
            return firstFault_;
        if (firstStray_ != 0 && !sawLog_)
            return lacksStart();
        if (sawLog_)
            return "this log holds no graph. Make one with "
                   "PYTORCH_JIT_LOG_LEVEL='>>profiling_graph_executor_impl'";
        return "it holds no graph. IR text starts with 'graph(', as print(model.graph) writes it";
    }

    text::Lines lines_;
    text::HistorySorter sorter_;
    ParsedText result_;
    Line heading_;
    int graphs_ = 0;
    int damaged_ = 0;
    std::string firstFault_;
    int firstStray_ = 0; ///< The line of the first node since the last graph.
    bool inDamagedGraph_ = false;
    bool sawLog_ = false;
};

} // namespace

bool looksLikeIrText(std::string_view text) {
    const std::string clean = text::withoutPrefixes(text::mended(std::string(text)));
    for (text::Lines lines(clean); !lines.atEnd(); lines.advance())
        if (const Line& line = lines.current();
            line.isLogged() || text::graphStart(line) || text::looksLikeNode(line.text))
            return true;
    return isFxGraph(clean);
}

ParsedText parseText(std::string text, const std::function<void(double)>& progress) {
    const std::string clean = text::withoutPrefixes(text::mended(std::move(text)));
    try {
        return TextReader(clean).read(progress);
    } catch (const UserError&) {
        if (isFxGraph(clean))
            throw UserError(
                "it is a torch.fx graph, as torch.compile and torch.export print, and not TorchScript IR. "
                "Print torch.jit.script(model).graph instead");
        throw;
    }
}

} // namespace fusescope::ir
