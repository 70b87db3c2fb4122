#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "build/split/halves.hpp"
#include "build/split/local_headers.hpp"

namespace warpjudge {
namespace {

/// The part that stands for the source, with its line breaks and without its other spacing.
std::string source_part(const Half& half) {
    const std::string start = "#line 1 \"cuda.cu\"\n";
    std::string text = half.text.substr(half.text.find(start) + start.size());
    text = text.substr(0, text.find("\n\n#line 1 \"<instances>\""));
    std::erase(text, ' ');
    return text;
}

std::string on_host(const std::string& source) {
    return source_part(host_half(CudaSource(source)));
}

std::string on_device(const std::string& source, const std::vector<std::string>& instances = {}) {
    return source_part(device_half(CudaSource(source), instances));
}

TEST(Tokens, BracesInCommentsAndLiteralsDoNotCount) {
    const Lexed lexed(
        "a /* } */ '}' \"\\\"}\" R\"x(})\")x\" 1'000 // }\\\n }\n # define B \\\n }\n#\nc");
    EXPECT_EQ(spell(lexed.code), "a '}' \"\\\"}\" R\"x(})\")x\" 1'000 c");
    EXPECT_EQ(lexed.directives.size(), 2);
}

TEST(Declarations, AreToldApartAndNamed) {
    const Lexed lexed(R"(
        namespace n { extern "C" { int a[2] = {1, 2}, b; } }
        template <class T, int N = (1 > 0)> struct C : Base<T> { int member; };
        enum class E { x = 1, y };
        typedef void (*Pointer)(int);
        using namespace std;
        __global__ void __launch_bounds__(1) BOUNDS(2) f(int p) { }
        C::C() : m{1}, k(2) { }
        auto g(int) -> decltype(h(1)) { }
        bool operator<(A a, A b) { })");
    std::string names;
    const Outline outline = outline_of(lexed.code);
    for (const Declaration& declaration : outline.declarations) {
        for (const std::string_view name : declaration.names) names.append(name).append(" ");
        names += declaration.body.empty() ? "; " : "{} ";
    }
    EXPECT_EQ(names, "a b ; C ; E x y ; Pointer ; ; f {} {} g {} {} ");
    EXPECT_TRUE(outline.balanced);
}

TEST(Halves, EachGetsItsOwnCodeOnTheSameLines) {
    const std::string source =
        "#include <torch/extension.h>\n"
        "#include <cub/cub.cuh>\n"
        "constexpr int tile = 4;\n"
        "static torch::Tensor out;\n"
        "__device__ int twice(int a) { return 2 * a; }\n"
        "__global__ void k(int* out) {\n#pragma unroll\nfor (;;) *out = twice(tile); }\n"
        "void run() { k<<<1,\n tile>>>(out.data_ptr<int>()); }";
    EXPECT_EQ(
        on_device(source),
        "\n#include<cub/cub.cuh>\nconstexprinttile=4;\n\n__device__inttwice(inta){return2*a;}\n"
        "__global__voidk(int*out){\n#pragmaunroll\nfor(;;)*out=twice(tile);}\n\n");
    const std::vector<std::string> host = split(on_host(source), '\n');
    ASSERT_EQ(host.size(), 10);
    EXPECT_EQ(host[1] + host[4] + host[6] + host[7], "");
    EXPECT_TRUE(contains(host[5], "{(void*)&out,nullptr}"));
    EXPECT_EQ(host[8] + host[9],
              "voidrun(){(__cudaPushCallConfiguration(1,tile)?(void)0:k(out.data_ptr<int>()));}");
}

TEST(Halves, LaunchesAreFoundInEveryForm) {
    const std::string push = "(__cudaPushCallConfiguration(g,b>>1)?(void)0:";
    for (const std::string callee : {"n::k<A<int>,(1>0)>", "table[i]", "(*pointer)", "self->k"}) {
        EXPECT_EQ(on_host(fmt::format("void f() {{ if (a) {}<<<g, b >> 1>>>(x); }}", callee)),
                  fmt::format("voidf(){{if(a){}{}(x));}}", push, callee));
    }
    EXPECT_EQ(on_host("#define GO(k) k<<<g, b >> 1>>>()"), "#defineGO(k)" + push + "k())");
}

TEST(Halves, DeviceCodeGetsWhatAnInstanceOrAMacroNames) {
    const std::string source =
        "struct Add {};\nconst int size = 1;\n#define SIZE size\n"
        "template <class Op> __global__ void k() { SIZE; }";
    EXPECT_TRUE(on_device(source).starts_with("\nconstintsize=1;"));
    EXPECT_TRUE(on_device(source, {"void k<Add>()"}).starts_with("structAdd{};"));
}

TEST(Halves, TheHostKeepsWhatRunsOrIsLinkedThere) {
    const CudaSource source(
        "bool ready = setup();\n__host__ __device__ int both() { return 1; }\n"
        "C10_DEVICE int one() { return 1; }\n__global__ void k(const int64_t) { int ready = both() "
        "+ one(); }");
    const std::string host = source_part(host_half(source, {"both"}));
    EXPECT_TRUE(host.starts_with("boolready=setup();\n__host____device__intboth(){return1;}\n\n"));
    EXPECT_TRUE(contains(host, "k(constint64_twarpjudge_0)"));
}

TEST(Halves, RefusesWhatOnlyNvccCanJudge) {
    for (const char* source :
         {"__global__ void k() {} void f() { k(); }", "void g() {} void f() { g<<<1, 1>>>(); }",
          "void f() { auto g = [] __device__ () {}; }", "void f() { __shared__ int a; }",
          "__managed__ int a;", "#define KERNEL(name) __global__ void name() {}",
          "__global__ void k(\n#if A\nint a\n#endif\n) {}",
          "#define BOTH int a, int b\n__global__ void k(BOTH) {}",
          "template <> struct A<int> { at::Dtype t; }; __global__ void k() { A<int> a; }"}) {
        EXPECT_THROW(on_host(source), NeedsStockBuild) << source;
    }
}

TEST(Halves, ConditionalsThatCutADeclarationMakeErrorsDoubtful) {
    EXPECT_TRUE(CudaSource("#if A\nvoid f() {\n#if B\n#else\n#endif\n}\n#endif").is_plain());
    EXPECT_TRUE(CudaSource("void f() { {").is_plain());
    EXPECT_FALSE(CudaSource("#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}").is_plain());
    EXPECT_FALSE(CudaSource("#define OPEN {\nvoid f() OPEN }").is_plain());
}

TEST(Halves, AnySoupOfTokensKeepsItsLinesOrIsRefused) {
    const std::vector<std::string> pieces = split(
        "__global__|__device__|void|k|(|)|{|}|<|>|<<<|>>>|;|,|=|::|template|namespace|struct|"
        "operator|"
        "extern|\"C\"|\"|/*|\\|\n|\n#define |\n#if |\n#include |R\"|[|]|*|:|enum|torch",
        '|');
    std::mt19937 random(1);
    for (int round = 0; round < 20'000; ++round) {
        std::string source;
        for (size_t count = random() % 24; count > 0; --count)
            source += pieces[random() % pieces.size()] + " ";
        const auto lines = [](const std::string& text) {
            return std::count(text.begin(), text.end(), '\n');
        };
        try {
            ASSERT_EQ(lines(on_device(source)), lines(source)) << source;
            ASSERT_EQ(lines(on_host(source)), lines(source)) << source;
        } catch (const NeedsStockBuild&) {
            continue;
        }
    }
}

TEST(LocalHeaders, AreInlinedOnceAndKeepTheirLines) {
    const ScratchFolder folder(fs::temp_directory_path() / "warpjudge-tests");
    const std::string header = folder.path() / "a.cuh";
    write_file(header, "\xEF\xBB\xBF#pragma once\n#include \"a.cuh\"\nint a;");
    const Flattened flat = flatten_local_headers("\n#include \"a.cuh\"\n#include \"b.h\"",
                                                 "cuda.cu", {folder.path()}, read_left_file);
    EXPECT_EQ(flat.files, std::set{header});
    EXPECT_TRUE(contains(flat.text, "#line 3 \"" + header + "\"\nint a;"));
    EXPECT_TRUE(flat.text.ends_with("#endif\n#line 3 \"cuda.cu\"\n#include \"b.h\""));
}

}  // namespace
}  // namespace warpjudge
