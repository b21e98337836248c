#include "ui/widgets/syntax.h"

#include "ui/widgets/theme.h"

#include <QRegularExpression>

#include <array>

namespace fusescope::ui {
namespace {

/// Where two patterns match at one place, the earlier wins.
constexpr std::array tokenColors{&Colors::muted, &Colors::keyword, &Colors::type, &Colors::literal,
                                 &Colors::function};

QRegularExpression grammar(const QString& comment, const QString& keywords, const QString& types,
                           const QString& functions) {
    const QString literals = R"("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(?<![\w.])\d[\w.]*(?:(?<=e)[-+]\w+)?)";
    return QRegularExpression("(" + QStringList{comment, keywords, types, literals, functions}.join(")|(") +
                              ")");
}

QString words(const QString& spaced) {
    return "\\b(?:" + spaced.split(' ').join('|') + ")\\b";
}

const QRegularExpression& grammarOf(Language language) {
    static const QString call = R"(\b[A-Za-z_]\w*(?=\())";
    static const QRegularExpression cuda = grammar(
        "//.*",
        "^\\s*#\\w+|" +
            words("extern __global__ __device__ __shared__ __restrict__ __host__ template typename "
                  "return if else for while const struct inline static blockIdx threadIdx "
                  "blockDim gridDim"),
        words("void float double half __half __nv_bfloat16 int long short char bool unsigned u?int\\d+_t"),
        call);
    static const QRegularExpression ptx =
        grammar("//.*", R"((?<![\w%])\.[a-z]\w*)", R"(\.[a-z]\w*)", R"(^\s+[a-z]\w*)");
    static const QRegularExpression python =
        grammar("#.*",
                words("def class return if elif else for while in is not and or with as import from pass "
                      "raise assert lambda break continue None True False self"),
                "@[\\w.]+|" + words("Tensor int float bool str List Dict Tuple Optional"), call);
    static const QRegularExpression ir =
        grammar("#.*", "(?<!%)" + words("graph return with block\\d+"),
                R"((?<![%\w.])\b(?:[A-Z]\w*|int|float|bool|str|b?[fiu]\d\d?)\b)", R"(\b\w+::\w+)");
    if (language == Language::Cuda)
        return cuda;
    if (language == Language::Ptx)
        return ptx;
    return language == Language::Python ? python : ir;
}

} // namespace

QList<QTextLayout::FormatRange> highlight(const QString& line, Language language) {
    QList<QTextLayout::FormatRange> ranges;
    if (language == Language::Plain)
        return ranges;
    for (auto matches = grammarOf(language).globalMatch(line); matches.hasNext();) {
        const QRegularExpressionMatch match = matches.next();
        QTextCharFormat format;
        format.setForeground(theme().colors().*tokenColors.at(match.lastCapturedIndex() - 1));
        ranges.append(
            {static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()), format});
    }
    return ranges;
}

} // namespace fusescope::ui
