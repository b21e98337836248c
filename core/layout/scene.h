#pragma once

#include "core/layout/arrange.h"
#include "core/layout/captions.h"

#include <atomic>
#include <unordered_map>

namespace fusescope::layout {

/// Which containers are open. It names them by key, so one state serves every pass.
struct OpenState {
    static constexpr int everything = 1 << 20;

    int levels =
        0; ///< Of modules, branches and loops. Only `everything` opens groups, checks and all sections.
    std::unordered_map<ItemKey, bool> chosen; ///< What was opened or closed one by one.

    bool isOpen(const Outline& outline, ItemId item) const;
};

/// Whether OpenState::levels decides about it. A module around one op and its checks stays closed.
bool opensByLevel(const Item& container);

/// As many levels as leave a picture that can be taken in, and the way to the first fusion group.
OpenState firstLook(const Outline& outline);

struct Box {
    ItemId item = 0;
    int frame = -1; ///< What it holds, when it is open.
    Caption caption;
    std::string pill;   ///< The type of what leaves it.
    std::string inTag;  ///< The values whose lines to it are too long to draw.
    std::string outTag; ///< Those whose lines from it are.
};

/// An open container. Its coordinates start at its own top left corner.
struct Frame {
    ItemId item = 0;
    std::vector<Box> boxes;   ///< In step with the arrangement's blocks.
    std::vector<Link> links;  ///< In step with its routes.
    std::vector<bool> arrows; ///< Whether each link ends here, and does not go on through a port.
    std::shared_ptr<const Arrangement> arrangement;
};

inline constexpr int headerHeight = 26;
inline constexpr int lineHeight = 28; ///< Of a box with one line of text.

/// An outline laid out with some of its containers open. It never changes, so any thread may read it.
class Scene {
public:
    /// Null when `cancelled` became true meanwhile.
    static std::shared_ptr<const Scene> make(std::shared_ptr<const Outline> outline,
                                             const ir::ValueTypes& types, const OpenState& open,
                                             const std::atomic<bool>* cancelled = nullptr);

    const Outline& outline() const { return *outline_; }
    const std::shared_ptr<const Outline>& sharedOutline() const { return outline_; }
    const std::vector<Frame>& frames() const { return frames_; }
    const Frame& root() const { return frames_.back(); }
    const Frame& frameOf(ItemId open) const { return frames_[frameOf_[open]]; }
    Rect bounds() const { return rectOf(0); }
    /// Ops, closed containers and the like: the boxes that hold no others.
    int boxCount() const { return boxCount_; }

    bool isOpen(ItemId item) const { return frameOf_[item] >= 0; }
    /// The item itself, or the outermost closed container around it.
    ItemId visibleItem(ItemId item) const;
    /// That visible item's box, in the scene's coordinates.
    Rect rectOf(ItemId item) const;
    /// Where a container's chevron and title begin. An open one's slide along it to stay right of `viewLeft`.
    double headerLeft(ItemId container, double viewLeft) const;
    /// The innermost box at a point; the root where there is none.
    ItemId itemAt(Point point) const;
    /// The closed boxes that overlap an area, up to `most`, in program order.
    std::vector<ItemId> itemsIn(const Rect& area, std::size_t most) const;

private:
    friend class SceneBuilder;
    void collect(const Frame& frame, const Rect& area, std::size_t most, std::vector<ItemId>& found) const;

    std::shared_ptr<const Outline> outline_;
    std::vector<Frame> frames_; ///< Each after those inside it.
    std::vector<int> frameOf_;  ///< By item; -1 unless it is open and in view.
    std::vector<int> placeOf_;  ///< By item: which of its parent's boxes it is.
    int boxCount_ = 0;
};

} // namespace fusescope::layout
