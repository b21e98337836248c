// Turns the children of one container, and the connections between them, into rectangles and lines.
//
// 1. makeLayers() puts each child in a row below everything that it reads. A connection that skips rows gets
// an
//    empty cell in each of them, so that every step of it leads from one row to the next.
// 2. Graphviz's dot orders the cells of each row so that few lines cross, and gives each cell its x.
// 3. The rest is done here. Entry and exit are lined up, and the rows are stacked, with wider gaps where
// lines run
//    far sideways. A very tall container wraps into columns.
// 4. Each connection is routed through its cells. Connections that carry the same value share their cells,
// and the
//    shared part is drawn once.
//
// Nothing here knows what the children are, so the identical blocks of a deep model are arranged only once.

#include "core/layout/arrange.h"

#include "core/layout/layers.h"

#include <cmath>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace fusescope::layout {
namespace {

constexpr double rowGap = 16;
constexpr double widestGap = 64;
constexpr double labelledGap = 44;
constexpr double lineSpacing = 14; ///< Between lines that meet one side of a block.
constexpr double gutterSpacing = 8;
constexpr double tallestColumn = 9000;

class Arranger {
public:
    explicit Arranger(const Problem& problem)
        : problem_(problem), layers_(makeLayers(problem)), centres_(placeWithDot(layers_)) {}

    Arrangement run() && {
        keepOneAxis();
        fitWidth();
        stackRows();
        for (std::size_t block = 0; block < problem_.blocks.size(); ++block) {
            const Block& size = problem_.blocks[block];
            const Row& row = rows_[layers_.cells[block].row];
            result_.blocks.push_back({row.left + centres_[block] - std::floor(size.width / 2.0), row.top,
                                      static_cast<double>(size.width), static_cast<double>(size.height)});
        }
        const std::vector<double> starts = spreadEnds(true);
        const std::vector<double> ends = spreadEnds(false);
        for (std::size_t at = 0; at < problem_.connections.size(); ++at)
            result_.routes.push_back(route(at, starts[at], ends[at]));
        return std::move(result_);
    }

private:
    struct Row {
        double left = 0; ///< Of its column.
        double top = 0;
        double height = 0;
        double gapAbove = rowGap;

        double bottom() const { return top + height; }
    };

    /// Empty for a row without cells.
    std::optional<double> middleOfRow(int row) const {
        double sum = 0;
        int count = 0;
        for (std::size_t cell = 0; cell < centres_.size(); ++cell) {
            sum += layers_.cells[cell].row == row ? centres_[cell] : 0;
            count += layers_.cells[cell].row == row ? 1 : 0;
        }
        return count == 0 ? std::nullopt : std::optional(sum / count);
    }

    void centreRow(int row, double x) {
        const double shift = x - middleOfRow(row).value_or(x);
        for (std::size_t cell = 0; cell < centres_.size(); ++cell)
            centres_[cell] += layers_.cells[cell].row == row ? shift : 0;
    }

    /// Lines enter above where they leave, or a stack of like containers would drift sideways. A guard, which
    /// dot would put over either its group or its fallback, goes midway.
    void keepOneAxis() {
        std::vector<Connection> verdicts;
        std::copy_if(
            problem_.connections.begin(), problem_.connections.end(), std::back_inserter(verdicts),
            [](const Connection& each) { return each.labelled && each.from != border && each.to != border; });
        if (verdicts.size() == 2)
            for (const int row : {layers_.cells[verdicts[0].from].row, layers_.rows - 1})
                centreRow(row, (centres_[verdicts[0].to] + centres_[verdicts[1].to]) / 2);
        if (const std::optional<double> axis = middleOfRow(layers_.rows - 1))
            centreRow(0, *axis);
    }

    void fitWidth() {
        double left = centres_.empty() ? 0 : centres_[0];
        double right = left;
        for (std::size_t cell = 0; cell < centres_.size(); ++cell) {
            left = std::min(left, centres_[cell] - layers_.cells[cell].width / 2.0);
            right = std::max(right, centres_[cell] + layers_.cells[cell].width / 2.0);
        }
        columnWidth_ = std::ceil(std::max<double>(right - left + 2 * problem_.padding, problem_.minWidth));
        for (double& centre : centres_)
            centre = std::round(centre + (columnWidth_ - left - right) / 2);
    }

    void measureRows() {
        rows_.resize(layers_.rows);
        rows_.front().gapAbove = 0;
        rows_.back().gapAbove = std::round(problem_.padding * 0.75);
        for (std::size_t block = 0; block < problem_.blocks.size(); ++block) {
            const Block& size = problem_.blocks[block];
            double& height = rows_[layers_.cells[block].row].height;
            height = std::max<double>(height, size.height + (size.pillWidth > 0 ? pillDrop + pillHeight : 0));
        }
        for (const Layers::Step& step : layers_.steps) {
            const double sideways =
                std::abs(centres_[step.from] + step.fromOffset - centres_[step.to] - step.toOffset);
            double& gap = rows_[layers_.cells[step.to].row].gapAbove;
            gap = std::max(gap, std::round(std::min(rowGap + sideways / 6, widestGap)));
        }
        for (const Connection& connection : problem_.connections)
            if (connection.labelled && connection.to != border)
                rows_[layers_.cells[connection.to].row].gapAbove =
                    std::max(rows_[layers_.cells[connection.to].row].gapAbove, labelledGap);
    }

    /// Wraps into columns, like a newspaper, where one column would be a hairline on any screen.
    void stackRows() {
        measureRows();
        double total = 0;
        for (const Row& row : rows_)
            total += row.gapAbove + row.height;
        const double limit = problem_.wraps && total > 2 * tallestColumn
                                 ? std::max(tallestColumn, std::sqrt(total * columnWidth_))
                                 : total;
        constexpr double gutter = 16 * gutterSpacing;
        Point next{0, static_cast<double>(problem_.header)};
        for (std::size_t at = 0; at < rows_.size(); ++at) {
            Row& row = rows_[at];
            if (at > 1 && at + 1 < rows_.size() && next.y + row.height > limit + problem_.header + 1) {
                next = {next.x + columnWidth_ + gutter, problem_.header + gutter};
            }
            row.left = next.x;
            row.top = next.y + row.gapAbove;
            next.y = row.bottom();
            result_.height = std::max(result_.height, next.y);
        }
        result_.width = next.x + columnWidth_;
        if (next.x > 0) { // Lines leave under where they entered.
            result_.height += gutter + widestGap;
            rows_.back() = {0, result_.height};
        }
    }

    double centreOf(int cell) const { return rows_[layers_.cells[cell].row].left + centres_[cell]; }

    /// The x of a connection's second point from its start, or from its end.
    double heading(std::size_t at, bool fromStart) const {
        const Connection& connection = problem_.connections[at];
        const std::vector<int>& path = layers_.paths[at];
        const int cell = fromStart ? path[1] : path[path.size() - 2];
        const int port = fromStart ? connection.toX : connection.fromX;
        return path.size() == 2 && port != Connection::anywhere ? result_.blocks[cell].x + port
                                                                : centreOf(cell);
    }

    /// Where each connection starts, or ends. Lines that share a side of a block are ordered so as not to
    /// cross.
    std::vector<double> spreadEnds(bool starts) const {
        std::vector<double> xs(problem_.connections.size());
        std::map<int, std::map<int, double>>
            headings; // By block and wire: where the line comes from or goes.
        for (std::size_t at = 0; at < xs.size(); ++at) {
            const std::vector<int>& path = layers_.paths[at];
            const Connection& connection = problem_.connections[at];
            const int block = starts ? connection.from : connection.to;
            const int port = starts ? connection.fromX : connection.toX;
            if (path.empty())
                continue;
            xs[at] = port == Connection::anywhere ? centreOf(starts ? path.front() : path.back())
                                                  : result_.blocks[block].x + port;
            if (block != border && port == Connection::anywhere)
                headings[block].emplace(connection.wire, heading(at, starts));
        }
        for (std::size_t at = 0; at < xs.size(); ++at) {
            const Connection& connection = problem_.connections[at];
            const auto side = headings.find(starts ? connection.from : connection.to);
            if (side == headings.end() || layers_.paths[at].empty() ||
                !side->second.contains(connection.wire))
                continue;
            const std::pair own{side->second.at(connection.wire), connection.wire};
            const auto place =
                std::count_if(side->second.begin(), side->second.end(), [&](const auto& other) {
                    return std::pair{other.second, other.first} < own;
                });
            const auto lines = static_cast<double>(side->second.size());
            xs[at] += (static_cast<double>(place) - (lines - 1) / 2) *
                      std::min(lineSpacing, result_.blocks[side->first].width * 0.7 / lines);
        }
        return xs;
    }

    /// From the foot of one column, up the gutter, to the head of the next.
    void crossGutter(std::vector<Point>& points, int fromCell, const Row& to, double x) {
        constexpr int gutterLanes = 14;
        const auto [lane, added] =
            gutterLanes_.try_emplace(fromCell, static_cast<int>(gutterLanes_.size()) % gutterLanes);
        const double inset = (lane->second + 1) * gutterSpacing;
        const Point foot{points.back().x, points.back().y + inset};
        const double head = to.top - rowGap - inset;
        points.insert(points.end(), {foot, {to.left - inset, foot.y}, {to.left - inset, head}, {x, head}});
    }

    std::vector<Point> route(std::size_t at, double startX, double endX) {
        const Connection& connection = problem_.connections[at];
        const std::vector<int>& path = layers_.paths[at];
        if (path.empty())
            return {};
        std::vector<Point> points{
            {startX, connection.from == border ? 0 : result_.blocks[connection.from].bottom()}};
        const auto lineTo = [&](Point point) {
            const std::size_t count = points.size();
            if (count > 1 && points[count - 2].x == point.x && points[count - 1].x == point.x)
                points.pop_back();
            if (points.back().x != point.x || points.back().y != point.y)
                points.push_back(point);
        };
        // A trunk that an earlier route has drawn is not drawn again, which would darken it.
        const bool endReached = !arrivals_.emplace(connection.wire, path.back()).second;
        std::size_t step = 1;
        for (; !endReached && step + 1 < path.size() && drawn_.contains({path[step - 1], path[step]}); ++step)
            points.front() = {centreOf(path[step]), rows_[layers_.cells[path[step]].row].bottom()};
        for (; step < path.size(); ++step) {
            if (!drawn_.emplace(path[step - 1], path[step]).second && step > 1 && endReached)
                return points;
            const Row& above = rows_[layers_.cells[path[step - 1]].row];
            const Row& below = rows_[layers_.cells[path[step]].row];
            const double x = step + 1 == path.size() ? endX : centreOf(path[step]);
            lineTo({points.back().x, above.bottom()});
            if (below.left > above.left)
                crossGutter(points, path[step - 1], below, x);
            else if (below.left < above.left)
                lineTo({points.back().x, below.top - widestGap});
            lineTo({x, below.top});
        }
        if (connection.to == border)
            lineTo({endX, result_.height});
        return points;
    }

    const Problem& problem_;
    Layers layers_;
    std::vector<double> centres_;
    double columnWidth_ = 0;
    std::vector<Row> rows_;
    std::map<int, int> gutterLanes_;
    std::set<std::pair<int, int>> drawn_;    ///< Steps, by their cells.
    std::set<std::pair<int, int>> arrivals_; ///< Wires, each with a cell that it ends at.
    Arrangement result_;
};

struct Cache {
    static constexpr std::size_t mostEntries = 4096;
    std::mutex mutex; ///< Also Graphviz's.
    std::map<Problem, std::shared_ptr<const Arrangement>> entries;
};

Cache& cache() {
    static Cache shared;
    return shared;
}

} // namespace

std::shared_ptr<const Arrangement> arrange(const Problem& problem) {
    const std::scoped_lock lock(cache().mutex);
    auto& entries = cache().entries;
    if (const auto found = entries.find(problem); found != entries.end())
        return found->second;
    if (entries.size() >= Cache::mostEntries)
        entries.clear();
    return entries.emplace(problem, std::make_shared<const Arrangement>(Arranger(problem).run()))
        .first->second;
}

void forgetArrangements() {
    const std::scoped_lock lock(cache().mutex);
    cache().entries.clear();
}

} // namespace fusescope::layout
