#include "core/layout/layers.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace fusescope::layout {
namespace {

constexpr int widestRow = 5;
/// Lines that may pass one row, and likewise ports on one side. More become tags.
constexpr int mostLanes = 10;
/// A line that would pass more rows than this without meeting a block becomes tags.
constexpr int longestLine = 28;

class Layerer {
public:
    explicit Layerer(const Problem& problem)
        : problem_(problem), count_(static_cast<int>(problem.blocks.size())) {}

    Layers run() && {
        assignRows();
        layers_.paths.resize(problem_.connections.size());
        lanesInRow_.resize(layers_.rows);
        std::vector<int> order(problem_.connections.size());
        std::iota(order.begin(), order.end(), 0);
        const auto length = [this](int at) {
            return toRow(problem_.connections[at]) - fromRow(problem_.connections[at]);
        };
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return length(a) < length(b); });
        for (const int at : order) {
            const Connection& connection = problem_.connections[at];
            if (hasRoom(connection))
                layers_.paths[at] = route(connection);
            else
                makeRoomForTags(connection);
        }
        layers_.steps.assign(steps_.begin(), steps_.end());
        return std::move(layers_);
    }

private:
    int fromRow(const Connection& each) const {
        return each.from == border ? 0 : layers_.cells[each.from].row;
    }
    int toRow(const Connection& each) const {
        return each.to == border ? layers_.rows - 1 : layers_.cells[each.to].row;
    }

    /// Each block goes as high as its inputs allow, then sinks towards its users where that shortens lines.
    void assignRows() {
        std::vector<std::vector<int>> inputs(count_);
        std::vector<std::vector<int>> users(count_);
        std::vector<bool> connected(count_);
        for (const Connection& each : problem_.connections) {
            for (const int end : {each.from, each.to})
                if (end != border)
                    connected[end] = true;
            if (each.from != border && each.to != border) {
                inputs[each.to].push_back(each.from);
                users[each.from].push_back(each.to);
            }
        }
        std::vector<int> rows(count_, 1);
        std::vector<int> filled(count_ + 2);
        for (int block = 0; block < count_; ++block) {
            // What nothing leads to or from, such as a check, keeps its place in the program.
            if (!connected[block] && block > 0)
                rows[block] = rows[block - 1] + 1;
            for (const int input : inputs[block])
                rows[block] = std::max(rows[block], rows[input] + 1);
            while (filled[rows[block]] >= widestRow)
                ++rows[block];
            ++filled[rows[block]];
        }
        for (int block = count_ - 1; block >= 0; --block) {
            if (users[block].empty() || inputs[block].size() > users[block].size())
                continue;
            int row = rows[*std::min_element(users[block].begin(), users[block].end(),
                                             [&](int a, int b) { return rows[a] < rows[b]; })] -
                      1;
            while (row > rows[block] && filled[row] >= widestRow)
                --row;
            --filled[rows[block]];
            ++filled[rows[block] = row];
        }
        numberRows(rows);
    }

    /// Leaves out rows that ended up empty.
    void numberRows(const std::vector<int>& rows) {
        const std::set<int> used(rows.begin(), rows.end());
        for (int block = 0; block < count_; ++block) {
            const int row = static_cast<int>(std::distance(used.begin(), used.find(rows[block]))) + 1;
            layers_.cells.push_back(
                {row, std::max(problem_.blocks[block].width, problem_.blocks[block].pillWidth)});
        }
        layers_.rows = static_cast<int>(used.size()) + 2;
    }

    bool isFull(int row, int wire) const {
        return lanesInRow_[row] >= mostLanes && !shared_.contains({row, wire});
    }

    bool hasRoom(const Connection& connection) {
        if ((connection.from == border && isFull(0, connection.wire)) ||
            (connection.to == border && isFull(layers_.rows - 1, connection.exit)) ||
            ++parallel_[{connection.from, connection.to}] > mostLanes)
            return false;
        int fresh = 0;
        for (int row = fromRow(connection) + 1; row < toRow(connection); ++row)
            if (!shared_.contains({row, connection.wire}) &&
                (lanesInRow_[row] >= mostLanes || ++fresh > longestLine))
                return false;
        return true;
    }

    void makeRoomForTags(const Connection& connection) {
        for (const int end : {connection.from, connection.to})
            if (end != border)
                layers_.cells[end].width =
                    std::max(layers_.cells[end].width, problem_.blocks[end].width + 2 * tagWidth);
    }

    int sharedCell(int row, int wire) {
        const auto [found, added] = shared_.try_emplace({row, wire}, static_cast<int>(layers_.cells.size()));
        if (added) {
            layers_.cells.push_back({row});
            ++lanesInRow_[row];
        }
        return found->second;
    }

    std::vector<int> route(const Connection& connection) {
        std::vector<int> path{connection.from == border ? sharedCell(0, connection.wire) : connection.from};
        for (int row = fromRow(connection) + 1; row < toRow(connection); ++row)
            path.push_back(sharedCell(row, connection.wire));
        path.push_back(connection.to == border ? sharedCell(layers_.rows - 1, connection.exit)
                                               : connection.to);

        const auto offset = [this](int block, int x) {
            return x == Connection::anywhere ? 0 : x - problem_.blocks[block].width / 2;
        };
        for (std::size_t at = 1; at < path.size(); ++at)
            steps_.insert({path[at - 1], path[at], at == 1 ? offset(connection.from, connection.fromX) : 0,
                           at + 1 == path.size() ? offset(connection.to, connection.toX) : 0});
        return path;
    }

    const Problem& problem_;
    int count_;
    Layers layers_;
    std::map<std::pair<int, int>, int> shared_; ///< Ports and lanes, by row and wire.
    std::vector<int> lanesInRow_;
    std::map<std::pair<int, int>, int> parallel_; ///< Lines so far between two blocks.
    std::set<Layers::Step> steps_;
};

} // namespace

Layers makeLayers(const Problem& problem) {
    return Layerer(problem).run();
}

} // namespace fusescope::layout
