#pragma once

#include <string>
#include <string_view>

/// All text in Fusescope is UTF-8. Names from models and traces need not be valid.
namespace fusescope {

/// Bytes that are not UTF-8 become U+FFFD, here and in the two functions after it.
std::string validUtf8(std::string_view text);
std::u32string codePointsOf(std::string_view text);
/// At most so many bytes and then an ellipsis, cut between characters.
std::string clipped(std::string_view text, std::size_t bytes);
std::string utf8Of(std::u32string_view codePoints);

/// Turns a file's bytes into UTF-8, piece by piece. They are UTF-16 if their byte-order mark says so, as when
/// PowerShell has sent a program's output to a file. The mark is left out, and bytes with none pass
/// unchanged.
class TextDecoder {
public:
    /// The first piece must hold any mark whole. After damage, it gives nothing more.
    std::string decode(std::string_view bytes);
    /// Whether it has seen that the pieces to come need no decoding.
    bool passesBytes() const { return encoding_ == Encoding::Utf8; }
    /// Once all is decoded: a clause that says where the text is damaged, if it is.
    std::string damage() const;

private:
    enum class Encoding { Unknown, Utf8, Utf16, SwappedUtf16 };
    Encoding encoding_ = Encoding::Unknown;
    std::string undecoded_;
    bool isDamaged_ = false;
    long lines_ = 1;
};

} // namespace fusescope
