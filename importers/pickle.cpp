// A pickle is a program for a stack machine. The opcodes here are those of protocols 2 to 5 that build plain
// data, under the names that Python's pickletools gives them.

#include "importers/pickle.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

enum Opcode : unsigned char {
    Mark = '(',
    EmptyTuple = ')',
    Stop = '.',
    BinFloat = 'G',
    BinInt = 'J',
    BinInt1 = 'K',
    BinInt2 = 'M',
    PushNone = 'N',
    BinUnicode = 'X',
    EmptyList = ']',
    Append = 'a',
    Appends = 'e',
    BinGet = 'h',
    LongBinGet = 'j',
    BinPut = 'q',
    LongBinPut = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    Proto = 0x80,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    NewTrue = 0x88,
    NewFalse = 0x89,
    Long1 = 0x8a,
    ShortBinUnicode = 0x8c,
    Memoize = 0x94,
    Frame = 0x95,
};

/// GLOBAL, INST, OBJ, REDUCE, BUILD, PERSID, BINPERSID, NEWOBJ, the three EXTs, NEWOBJ_EX and STACK_GLOBAL.
constexpr std::string_view opcodesOfCode = "cioRbPQ\x81\x82\x83\x84\x92\x93";

constexpr int rowBits = 29;
constexpr std::size_t pieceBytes = 1 << 18;
constexpr std::size_t longestText = 16 << 20;
constexpr std::size_t mostTextBytes = 200'000'000;
constexpr std::size_t mostItems = 10'000'000;
constexpr std::size_t mostSlots = 2'000'000;
constexpr std::size_t mostMemoEntries = 400'000'000;

[[noreturn]] void refuseDamage() {
    throw UserError("it is damaged. Copy or dump it again");
}

void requireWithin(std::size_t count, std::size_t limit, const char* what) {
    if (count > limit)
        throw UserError(concat("it has more than the limit of ",
                               formatCount(static_cast<std::int64_t>(limit)), ' ', what));
}

std::uint32_t packed(Pickle::Value value) {
    // Python remembers no number.
    return value.type == Pickle::Value::Number
               ? 0
               : std::uint32_t{value.type} << rowBits | static_cast<std::uint32_t>(value.number);
}

} // namespace

Pickle::Value Pickle::read(Read bytes, Fold fold) {
    read_ = std::move(bytes);
    fold_ = std::move(fold);
    while (step())
        requireWithin(stack_.size() + marks_.size() + heldItems_, mostItems, "values that are not events");
    return stack_[below(1)];
}

bool Pickle::step() {
    const auto opcode = static_cast<unsigned char>(at_ < buffer_.size() ? buffer_[at_++] : take(1)[0]);
    const auto pushNumber = [&](auto number) {
        stack_.push_back({Value::Number, static_cast<std::int64_t>(number)});
    };
    // clang-format off
    switch (opcode) {
    case Stop: return false;
    case Proto: take(1); break;
    case Frame: take(8); break;
    case Mark: marks_.push_back(stack_.size()); break;
    case BinFloat: take(8); [[fallthrough]]; // No size or time is one.
    case PushNone: stack_.emplace_back(); break;
    case NewTrue: case NewFalse: pushNumber(opcode == NewTrue); break;
    case BinInt: pushNumber(static_cast<std::int32_t>(takeNumber(4))); break;
    case BinInt1: pushNumber(takeNumber(1)); break;
    case BinInt2: pushNumber(takeNumber(2)); break;
    case Long1: pushLong(takeNumber(1)); break;
    case ShortBinUnicode: stack_.push_back(intern(take(takeNumber(1)))); break;
    case BinUnicode: stack_.push_back(intern(take(takeNumber(4)))); break;
    case EmptyDict: case EmptyList: case EmptyTuple: pushContainer(opcode == EmptyDict, stack_.size()); break;
    case Tuple1: case Tuple2: case Tuple3: pushContainer(false, below(opcode - Tuple1 + 1)); break;
    case Tuple: pushContainer(false, popMark()); break;
    case Append: fill(below(1)); break;
    case SetItem: fill(below(2)); break;
    case Appends: case SetItems: fill(popMark()); break;
    case Memoize: remember(memo_.size()); break;
    case BinPut: remember(takeNumber(1)); break;
    case LongBinPut: remember(takeNumber(4)); break;
    case BinGet: recall(takeNumber(1)); break;
    case LongBinGet: recall(takeNumber(4)); break;
    // clang-format on
    default:
        if (opcodesOfCode.find(static_cast<char>(opcode)) != std::string_view::npos)
            throw UserError("it names a Python class or function, which no memory snapshot does. Nothing in "
                            "it was run");
        refuseDamage();
    }
    return true;
}

std::string_view Pickle::take(std::uint64_t size) {
    requireWithin(size, longestText, "bytes in one text");
    while (buffer_.size() - at_ < size) {
        buffer_.erase(0, std::exchange(at_, 0));
        const std::size_t had = buffer_.size();
        buffer_.resize(had + pieceBytes);
        buffer_.resize(had + read_(&buffer_[had], pieceBytes));
        if (buffer_.size() == had)
            throw UserError("it is cut short. Copy it again, or wait until it has been written");
    }
    at_ += size;
    return {&buffer_[at_ - size], size};
}

std::uint64_t Pickle::takeNumber(std::size_t size) {
    std::uint64_t number = 0;
    for (int shift = 0; const char byte : take(size)) {
        number |= shift < 64 ? std::uint64_t{static_cast<unsigned char>(byte)} << shift : 0;
        shift += 8;
    }
    return number;
}

void Pickle::pushLong(std::uint64_t size) {
    const std::uint64_t unused = size == 0 || size >= 8 ? 0 : 64 - 8 * size;
    stack_.push_back({Value::Number, static_cast<std::int64_t>(takeNumber(size) << unused) >> unused});
}

void Pickle::pushContainer(bool isDictionary, std::size_t from) {
    if (freeSlots_.empty()) {
        requireWithin(slots_.size() + 1, mostSlots, "lists and dictionaries that are not events");
        freeSlots_.push_back(std::ssize(slots_));
        slots_.emplace_back();
    }
    Slot& slot = slots_[freeSlots_.back()];
    slot.container.isDictionary = isDictionary;
    slot.container.items.assign(stack_.begin() + static_cast<std::ptrdiff_t>(from), stack_.end());
    slot.isFree = false;
    heldItems_ += slot.container.items.size();
    stack_.resize(from);
    stack_.push_back({Value::Container, freeSlots_.back()});
    freeSlots_.pop_back();
}

void Pickle::fill(std::size_t from) {
    if (from == 0)
        refuseDamage();
    // Python fills a list a thousand items at a time, and the later ones of a folded list are dropped.
    if (Value& target = stack_[from - 1]; target.type == Value::Container && !slots_[target.number].isFree) {
        Container& container = slots_[target.number].container;
        heldItems_ -= container.items.size();
        for (std::size_t at = from; at < stack_.size(); ++at) {
            const bool isEmpty = container.isDictionary && stack_[at].type == Value::Container &&
                                 stack_[at].number != target.number &&
                                 containerOf(stack_[at]).items.empty() && containerOf(stack_[at]).tag == 0;
            if (isEmpty)
                replace(stack_[at], {});
            container.items.push_back(isEmpty ? Value() : stack_[at]);
        }
        const std::optional<std::int64_t> folded = fold_(container);
        heldItems_ += container.items.size();
        if (folded) {
            replace(target, {Value::Folded, *folded});
            target = {Value::Folded, *folded};
        }
    }
    stack_.resize(from);
}

void Pickle::replace(Value container, Value with) {
    Slot& slot = slots_[container.number];
    if (std::exchange(slot.isFree, true))
        return;
    if (const std::int64_t index = std::exchange(slot.memo, -1); index >= 0)
        memo_[index] = packed(with);
    heldItems_ -= slot.container.items.size();
    slot.container.items.clear();
    slot.container.tag = 0;
    freeSlots_.push_back(container.number);
}

void Pickle::remember(std::uint64_t index) {
    const Value value = stack_[below(1)];
    if (index > memo_.size() + 1)
        refuseDamage();
    requireWithin(index, mostMemoEntries, "objects");
    while (memo_.size() <= index)
        memo_.emplace_back();
    memo_[index] = packed(value);
    if (value.type == Value::Container)
        slots_[value.number].memo = static_cast<std::int64_t>(index);
}

void Pickle::recall(std::uint64_t index) {
    if (index >= memo_.size())
        refuseDamage();
    const std::uint32_t entry = memo_[index];
    stack_.push_back({static_cast<Value::Type>(entry >> rowBits), entry & ((1U << rowBits) - 1)});
}

std::size_t Pickle::popMark() {
    if (marks_.empty() || marks_.back() > stack_.size())
        refuseDamage();
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
}

std::size_t Pickle::below(std::size_t count) const {
    if (count > stack_.size())
        refuseDamage();
    return stack_.size() - count;
}

Pickle::Value Pickle::intern(std::string_view text) {
    if (const auto known = rowsOfTexts_.find(text); known != rowsOfTexts_.end())
        return {Value::Text, known->second};
    constexpr std::size_t upkeep = 100;
    requireWithin(textBytes_ += text.size() + upkeep, mostTextBytes, "bytes of distinct texts");
    const std::int64_t row = std::ssize(texts_);
    rowsOfTexts_.emplace(texts_.emplace_back(text), row);
    return {Value::Text, row};
}

std::string_view Pickle::textOf(Value value) const {
    return value.type == Value::Text ? texts_[value.number] : std::string_view();
}

const Pickle::Container& Pickle::containerOf(Value value) const {
    static const Container none;
    return value.type == Value::Container ? slots_[value.number].container : none;
}

Pickle::Value Pickle::lookUp(const Container& dictionary, Value key) {
    // No dictionary that is wanted has more, and a huge one must not make each look slow.
    constexpr std::size_t mostKeys = 64;
    const std::size_t end = dictionary.isDictionary ? std::min(dictionary.items.size(), 2 * mostKeys) : 0;
    for (std::size_t at = 0; at + 1 < end; at += 2)
        if (dictionary.items[at].number == key.number && dictionary.items[at].type == key.type)
            return dictionary.items[at + 1];
    return {};
}

} // namespace fusescope::importers
