#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "report/html.hpp"
#include "report/listing.hpp"

namespace warpjudge {
namespace {

using Lines = std::vector<std::string>;

std::string without_ink(std::string html) {
    for (const char ink : std::string("kbsncdf"))
        html = replace_all(html, fmt::format("<i class={}>", ink), "");
    return replace_all(html, "</i>", "");
}

TEST(Highlight, CudaInAStringIsCudaAndADocstringIsNot) {
    EXPECT_EQ(highlight("s = '''\n__global__ void f(); // it's\n'''  # if\n\"\"\"for all\"\"\""),
              (Lines{"s = <i class=s>'''</i>",
                     "<i class=k>__global__</i> <i class=b>void</i> f(); <i class=c>// it's</i>",
                     "<i class=s>'''</i>  <i class=c># if</i>",
                     "<i class=s>&quot;&quot;&quot;</i><i class=s>for all</i>"
                     "<i class=s>&quot;&quot;&quot;</i>"}));
}

TEST(Highlight, AnOpenCommentInCudaEndsWithItsString) {
    EXPECT_EQ(highlight("'''#include <a>\r\n/* a\r\nb'''\r\ndef f(): 1e-3\r\n").back(),
              "<i class=k>def</i> <i class=f>f</i>(): <i class=n>1e-3</i>");
}

TEST(Highlight, AnyTextComesThroughWholeAndEscaped) {
    const Lines pieces{"'''", "\"\"\"", "\"",   "'", "\\",   "#",   "#include", "/*",
                       "*/",  "//",     "\n",   " ", "<i>",  "&",   "1",        "e+",
                       "def", "@",      ");\n", "é", "\xff", "\x01"};
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        std::string source;
        for (size_t n = random() % 20; n > 0; --n) source += pieces[random() % pieces.size()];
        std::string expected;
        append_escaped(expected, source);
        Lines lines = highlight(source);
        for (std::string& line : lines) line = without_ink(line);
        ASSERT_EQ(lines, split(expected, '\n')) << source;
    }
}

TEST(Escaping, NothingHidesOrReordersText) {
    std::string html;
    append_escaped(html, "<a href=\"x\">&\x1b\xE2\x80\xAE\xE2\x81\xA9…\t\n\xE2");
    EXPECT_EQ(html, "&lt;a href=&quot;x&quot;&gt;&amp;\uFFFD\uFFFD\uFFFD…\t\n\xE2");
}

Lines numbered_lines(std::string_view prefix, int count) {
    Lines lines;
    for (int i = 1; i <= count; ++i) lines.push_back(fmt::format("{}{}", prefix, i));
    return lines;
}

TEST(Changes, ShowWhatChangedAmongItsNeighbours) {
    const Lines before = numbered_lines("", 10);
    Lines after = before;
    after[0] = "one";
    after.emplace_back("eleven");
    const LineChanges changes = changes_between(before, after);
    EXPECT_EQ(changes.added, 2);
    EXPECT_EQ(changes.removed, 1);
    EXPECT_EQ(
        replace_all(changes.html, "\n", ""),
        "<pre class=\"code diff\" tabindex=0><code><del data-n=1>1</del><ins data-n=1>one</ins>"
        "<span data-n=2>2</span><span data-n=3>3</span><span data-n=4>4</span>"
        "<span class=gap></span><span data-n=8>8</span><span data-n=9>9</span>"
        "<span data-n=10>10</span><ins data-n=11>eleven</ins></code></pre>");
    EXPECT_EQ(changes_between(before, before).html, "");
    EXPECT_EQ(changes_between({}, before).added, 10);
    EXPECT_EQ(changes_between(before, {}).removed, 10);
}

TEST(Changes, ALongRewriteLosesNoLine) {
    const LineChanges changes =
        changes_between(numbered_lines("a", 1700), numbered_lines("b", 1600));
    EXPECT_EQ(changes.removed, 1700);
    EXPECT_EQ(changes.added, 1600);
}

TEST(Prose, ColoursFencedCodeAndLeavesAnOpenFenceAsText) {
    EXPECT_EQ(prose_html("**Plan**\n<b>\n```cuda\nint\n```\n```\nif"),
              "<p class=prose><b>Plan</b>\n&lt;b&gt;\n</p>"
              "<pre class=code tabindex=0><code><span><i class=b>int</i>\n</span></code></pre>"
              "<p class=prose>```\nif\n</p>");
}

}  // namespace
}  // namespace warpjudge
