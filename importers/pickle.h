#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace fusescope::importers {

/// Reads a Python pickle of plain data: None, booleans, numbers, text, lists, tuples and dictionaries. It
/// imports nothing and calls nothing, and refuses a pickle that asks it to.
///
/// A large pickle does not fit in memory as such data. So each list and dictionary is offered to `fold` as it
/// is filled, which may take what it needs and give a number to stand for it.
class Pickle {
public:
    struct Value {
        enum Type : std::uint8_t { None, Number, Text, Container, Folded };
        Type type = None;
        std::int64_t number = 0; ///< Of any other type, its row.
    };
    struct Container {
        bool isDictionary = false;
        std::vector<Value> items; ///< A dictionary's keys and values take turns.
        int tag = 0;              ///< For `fold` to know it again by.
    };
    /// Fills the buffer, and returns 0 at the end.
    using Read = std::function<std::size_t(char* buffer, std::size_t size)>;
    /// Its number must be under 2²⁹.
    using Fold = std::function<std::optional<std::int64_t>(Container&)>;

    /// Throws UserError.
    Value read(Read bytes, Fold fold);

    /// The same text has the same row.
    Value intern(std::string_view text);
    /// These three give something empty for a value of another type.
    std::string_view textOf(Value value) const;
    const Container& containerOf(Value value) const;
    static Value lookUp(const Container& dictionary, Value key);

private:
    struct Slot {
        Container container;
        std::int64_t memo = -1;
        bool isFree = false;
    };

    bool step();
    std::string_view take(std::uint64_t size);
    std::uint64_t takeNumber(std::size_t size);
    void pushLong(std::uint64_t size);
    void pushContainer(bool isDictionary, std::size_t from);
    void fill(std::size_t from);
    void replace(Value container, Value with);
    void remember(std::uint64_t index);
    void recall(std::uint64_t index);
    std::size_t popMark();
    std::size_t below(std::size_t count) const;

    Read read_;
    Fold fold_;
    std::string buffer_;
    std::size_t at_ = 0;
    std::vector<Value> stack_;
    std::vector<std::size_t> marks_;
    std::deque<std::uint32_t> memo_; ///< A type and a row each. It has an entry for most objects in the file.
    std::deque<Slot> slots_;
    std::vector<std::int64_t> freeSlots_;
    std::deque<std::string> texts_;
    std::unordered_map<std::string_view, std::int64_t> rowsOfTexts_;
    std::size_t heldItems_ = 0;
    std::size_t textBytes_ = 0;
};

} // namespace fusescope::importers
