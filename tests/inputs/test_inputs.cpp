#include "core/inputs/spec.h"
#include "core/run/strategy.h"

#include <QTest>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

using namespace fusescope::inputs;
using Kind = Spec::Kind;

namespace {

QString canonical(const std::string& text) {
    return QString::fromStdString(print(parse(text)));
}

/// From "x: Tensor; scale: float=", where "=" marks a default.
std::vector<Slot> slotsOf(const QString& signature) {
    std::vector<Slot> found;
    for (QString part : signature.split("; ", Qt::SkipEmptyParts)) {
        const bool hasDefault = part.endsWith('=');
        part.chop(hasDefault ? 1 : 0);
        found.push_back(
            {part.section(": ", 0, 0).toStdString(), part.section(": ", 1).toStdString(), hasDefault});
    }
    return found;
}

/// The text with "^" put where the error points, then the reason.
template <class Action>
QString errorIn(std::string text, Action action) {
    try {
        action(text);
    } catch (const SpecError& error) {
        return QString::fromStdString(text.insert(error.offset, "^") + " | " + error.reason);
    }
    return "no error";
}

bool same(const Spec& a, const Spec& b) {
    return a.kind == b.kind && a.integer == b.integer && a.real == b.real && a.text == b.text &&
           a.tensor == b.tensor && std::ranges::equal(a.items, b.items, same);
}

class Generator {
public:
    int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }

    std::string text() {
        const std::array pieces{"a", "Z", " ", ",", "\"", "'",  "\\", "\n", "\x01",
                                "é", "×", "]", ")", ":",  "~/", "@",  "=",  "“"};
        std::string made;
        for (int left = below(6); left >= 0; --left)
            made += pieces.at(static_cast<std::size_t>(below(pieces.size())));
        return made;
    }

    TensorSpec tensor() {
        TensorSpec made{.dtype = static_cast<Dtype>(below(10)), .fill = static_cast<Fill>(below(4))};
        for (int rank = below(6); rank > 0; --rank)
            made.shape.push_back(below(300));
        const bool isFloat = made.dtype <= Dtype::F64;
        made.requiresGrad = isFloat && below(2) == 0;
        made.layout = static_cast<Layout>(below(made.shape.size() >= 4 ? 3 : made.shape.size() >= 2 ? 2 : 1));
        if (made.fill == Fill::Range) {
            made.low = isFloat ? (below(2000) - 1000) / 7.0 : 0;
            made.high = made.low + 1 + below(2);
        }
        return made;
    }

    Spec value(int depth = 0) {
        Spec made{.kind = static_cast<Kind>(below(depth < 3 ? 10 : 7))};
        if (made.kind == Kind::Bool || made.kind == Kind::Int)
            made.integer =
                made.kind == Kind::Bool ? below(2) : static_cast<std::int64_t>(random_()) >> below(64);
        if (const auto bits = std::bit_cast<double>(random_()); made.kind == Kind::Float)
            made.real = std::isnormal(bits) && below(2) == 0 ? bits : below(100) / 4.0;
        if (made.kind == Kind::String || made.kind == Kind::File)
            made.text = text();
        if (made.kind == Kind::Tensor)
            made.tensor = tensor();
        for (int left = made.kind >= Kind::List ? below(4) : 0; left > 0; --left) {
            if (made.kind == Kind::Dict)
                made.items.push_back({.kind = Kind::String, .text = text() + std::to_string(left)});
            made.items.push_back(value(depth + 1));
        }
        return made;
    }

private:
    std::mt19937_64 random_{2024};
};

} // namespace

class TestInputs : public QObject {
    Q_OBJECT

private slots:
    void readsTheGrammar() {
        for (const char* text :
             {"", "f32[8,3,224,224]", "f32[]", "bool[0,2]", "f32[2,4]:transposed:grad", "i64[1,128]:0..30522",
              "f16[8,64,32,32]:channels_last", "f32[4]:ones", "f64[4]:-0.5..0.25", "@batch.npy",
              "i64[4]:1..7:cpu", "@lengths.npy:cpu", "@\"a, b.pt\":cpu", "@\"named:cpu\"", "@\"a, b.pt\"",
              "f32[1,512], 16000, mask=None", R"({"signal": f32[2,4]}, [f32[2,4]], (1.0, "text", True))",
              "(1,), (), [], {}, -inf, nan, 1e-07, -9223372036854775808"})
            QCOMPARE(canonical(text), text);
        const TensorSpec expected{Dtype::I64, {1, 128}, Layout::Transposed, Fill::Range, 5, 30522};
        QVERIFY(parse("long[1,128]:5..30522:transposed")[0].value.tensor == expected);
    }

    void readsWhatPeopleType() {
        const std::vector<Slot> image = slotsOf("x: Tensor");
        for (const char* text : {"1x3x224x224", "1 X 3 X 224 X 224", "1×3×224×224", "1*3*224*224",
                                 "[1, 3, 224, 224]", "(1,3,224,224,)", "torch.Size([1, 3, 224, 224])",
                                 "1, 3, 224, 224", " F32 [ 1 ,3,224, 224, ],\r\n", "float32(1x3x224x224)",
                                 "torch.float[1,\u00a03,\u2009224\uff0c224]", "\ufefff32[1,3,224,224]\u200b",
                                 "torch.randn(1, 3, 224, 224)", "x = [1,3,224,224]", "(f32[1,3,224,224],)",
                                 "'f32[1,3,224,224]'", "Float(1, 3, 224, 224)"})
            QCOMPARE(QString::fromStdString(print(fusescope::inputs::bind(text, image))), "f32[1,3,224,224]");
        QCOMPARE(canonical("[2,4]:GRAD, 2x4:zeros, none, TRUE, 16_000, −1.5, .5, 2."),
                 "f32[2,4]:grad, f32[2,4]:zeros, None, True, 16000, -1.5, 0.5, 2.0");
        QCOMPARE(canonical("{signal: “a”, 'b': ‘\\u00e9\\d’}"), R"({"signal": "a", "b": "é\\d"})");
        QCOMPARE(canonical("[@my batch (1).npy , @b.pt]"), R"([@"my batch (1).npy", @b.pt])");
    }

    void pointsAtTheFault() {
        const std::pair<const char*, const char*> cases[] = {{"f32[2,4^", "Expected ',' or ']'"},
                                                             {"^f33[2]", "Unknown dtype"},
                                                             {"f32^", "Expected a shape"},
                                                             {"f32[^-1,4]", "negative"},
                                                             {"f32[^N,4]", "Expected a size"},
                                                             {"f32[^2.5]", "whole number"},
                                                             {"f32[2,^,4]", "Expected a size"},
                                                             {"i64[2]:^grad", "floating-point"},
                                                             {"f32[2]:^transposed", "2 dimensions"},
                                                             {"f32[2,4]:^channels_last", "4 or 5"},
                                                             {"f32[2]:^fast", "Expected grad"},
                                                             {"f32[2]:ones:^zeros", "already"},
                                                             {"i64[2]:5..^5", "empty"},
                                                             {"u8[2]:0..^300", "outside"},
                                                             {"i32[2]:^0.5..3", "whole"},
                                                             {"f32[9999999999,^9999999999]", "too large"},
                                                             {"^99999999999999999999", "64 bits"},
                                                             {"^\"abc", "never closed"},
                                                             {"f32[2] ^f32[2]", "Expected ','"},
                                                             {"a=1, ^2", "without a name"},
                                                             {"a=1, ^a=2", "twice"},
                                                             {"{'a': 1, ^a: 2}", "twice"},
                                                             {"^batch.npy", "@batch.npy"},
                                                             {"@^", "path"},
                                                             {"^1e", "not a number"}};
        for (const auto& [marked, reason] : cases) {
            const QString error = errorIn(QString(marked).remove('^').toStdString(), parse);
            QCOMPARE(error.section(" | ", 0, 0), marked);
            QVERIFY2(error.contains(reason), qPrintable(error));
        }
        QVERIFY(errorIn(std::string(100'000, '['), parse).contains("at most 64 deep"));
    }

    void caretCountsCharacters() {
        QCOMPARE(SpecError("1×3×?", 6, "Why.").what(), "Why.\n    1×3×?\n        ^");
        const QStringList lines =
            QString(SpecError(std::string(500, 'a') + "\n!" + std::string(500, 'a'), 501, "Why.").what())
                .split('\n');
        QCOMPARE(lines.size(), 3);
        QVERIFY(lines[1].size() < 160);
        QCOMPARE(lines[1].indexOf('!'), lines[2].indexOf('^'));
    }

    void bindsToTheSchema() {
        const std::array<const char*, 3> cases[] = {
            {"x: Tensor; size: List[int]", "[2,4], torch.Size([2,4])", "f32[2,4], [2, 4]"},
            {"a: float; b: int; c: bool", "1, 2.0, 0", "1.0, 2, False"},
            {"a: Tensor; b: Tensor", "(2x4, [3])", "f32[2,4], f32[3]"},
            {"a: int; b: int=; c: Optional[Tensor]=", "c=[2], a=1", "1, c=f32[2]"},
            {"a: int; b: Optional[Tensor]=", "b=None, a=1", "1, None"},
            {"d: Dict[str, List[Tensor]]; t: Tuple[Tensor, float]", "{a: ([2], @b.pt)}, [[3], 1]",
             R"({"a": [f32[2], @b.pt]}, (f32[3], 1.0))"},
            {"u: Union[Tensor, List[int]]; v: Union[float, str]", "[2], 1", "[2], 1.0"},
            {"p: __torch__.Point; e: Tuple[()]", "(1, 'x'), []", R"((1, "x"), ())"}};
        for (const auto& [signature, text, bound] : cases)
            QCOMPARE(QString::fromStdString(print(fusescope::inputs::bind(text, slotsOf(signature)))), bound);
    }

    void explainsAMismatch() {
        const std::array<const char*, 3> cases[] = {
            {"x: Tensor", "^5", "x is Tensor. Write something like f32[2,4]."},
            {"x: Tensor", "f32[2], ^f32[2]", "Too many arguments. The method takes (x: Tensor)."},
            {"x: Tensor", "^y=f32[2]", "No argument is called y."},
            {"x: Tensor", "f32[2], ^x=f32[2]", "given twice"},
            {"x: Tensor", "[2,^-1]", "negative"},
            {"x: Tensor; d: Dict[str, int]", "f32[2]^", R"(d is missing: add something like {"text": 1}.)"},
            {"xs: List[Tensor]", "[f32[2], ^'a']", "xs is List[Tensor], so this must be Tensor."},
            {"t: Tuple[int, int]", "^(1, 2, 3)", "(1, 1)"},
            {"n: int", "^1.5", "n is int."}};
        for (const auto& row : cases) {
            const QString error =
                errorIn(QString(row[1]).remove('^').toStdString(),
                        [&](std::string_view text) { fusescope::inputs::bind(text, slotsOf(row[0])); });
            QCOMPARE(error.section(" | ", 0, 0), row[1]);
            QVERIFY2(error.contains(row[2]), qPrintable(error));
        }
    }

    void printingThenParsingGivesTheSameValue() {
        Generator generator;
        for (int trial = 0; trial < 5000; ++trial) {
            const Spec value = generator.value();
            const std::string text = print(value);
            const std::vector<Argument> parsed = parse(text);
            QVERIFY2(parsed.size() == 1 && same(parsed[0].value, value), text.c_str());
        }
    }

    void damagedTextIsReadOrRefusedWithAPlace() {
        Generator generator;
        int refused = 0;
        for (int trial = 0; trial < 5000; ++trial) {
            std::string text = print(generator.value());
            const auto at = static_cast<std::size_t>(generator.below(static_cast<int>(text.size())));
            text.replace(at, static_cast<std::size_t>(generator.below(3)),
                         static_cast<std::size_t>(generator.below(2)),
                         static_cast<char>(generator.below(256)));
            std::string printed;
            try {
                printed = print(parse(text));
            } catch (const SpecError& error) {
                QVERIFY2(error.offset <= text.size(), text.c_str());
                ++refused;
            }
            QCOMPARE(print(parse(printed)), printed);
        }
        QVERIFY(refused > 1000 && refused < 4500);
    }

    void readsStrategies() {
        for (const char* text :
             {"static:2,dynamic:10", " STATIC : 2 , Dynamic=10, ", R"([("STATIC", 2), ('DYNAMIC', 10)])"})
            QCOMPARE(fusescope::run::printStrategy(fusescope::run::parseStrategy(text)),
                     "static:2,dynamic:10");
        for (const char* marked : {"^", "^fast:2", "static^", "static:^-1", "static:^1.5",
                                   "static:400,dynamic:^400", "static:2^;"})
            QCOMPARE(errorIn(QString(marked).remove('^').toStdString(), fusescope::run::parseStrategy)
                         .section(" | ", 0, 0),
                     marked);
    }
};

QTEST_APPLESS_MAIN(TestInputs)
#include "test_inputs.moc"
