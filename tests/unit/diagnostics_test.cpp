#include "build/diagnostics.hpp"

#include <gtest/gtest.h>

#include "build/explanation.hpp"
#include "build/fidelity.hpp"
#include "build/flags.hpp"
#include "build/source_lines.hpp"
#include "build/symbols.hpp"

namespace warpjudge {
namespace {

using CompileErrors = std::vector<CompileError>;

TEST(Diagnostics, ReadsEachCompilerAndSkipsCommands) {
    const char* log =
        "[1/3] c++ -Werror: -c /b/main.cpp\n"
        "FAILED: [code=1] main.o \n"
        "c++ -DMESSAGE='error: none' -c /b/main.cpp\n"
        "/b/main.cpp: In function 'int f()':\n"
        "/b/main.cpp:4:9: error: 'y' was not declared in this scope\n"
        "    4 |  return y;  // a.c:1: error: quoted\n"
        "/b/main.cpp:9:1: warning: unused\n"
        "/b/cuda.cu(28): error: identifier \"z\" is undefined\n"
        "/my dir/k.cu(3): error #20013-D: calling a constexpr\n"
        "1 error detected in the compilation of \"/b/cuda.cu\".\n"
        "ptxas error   : Entry function 'k' uses too much shared data\n"
        "/usr/bin/ld: cannot find -lnone\n"
        "collect2: error: ld returned 1 exit status\n";
    EXPECT_EQ(
        parse_errors(log, "/b/"),
        (CompileErrors{{"main.cpp", 4, "'y' was not declared in this scope"},
                       {"cuda.cu", 28, "identifier \"z\" is undefined"},
                       {"/my dir/k.cu", 3, "calling a constexpr"},
                       {"", 0, "ptxas error   : Entry function 'k' uses too much shared data"},
                       {"", 0, "/usr/bin/ld: cannot find -lnone"}}));
}

TEST(Diagnostics, AnErrorInALibraryIsPlacedAtTheAuthorsLine) {
    for (const char* log : {"/usr/include/v.h: In instantiation of 'void f()':\n"
                            "cuda.cu:7:2:   required from here\n/usr/include/v.h:1:1: error: no\n",
                            "/usr/include/v.h:1:1: error: no\n"
                            "cuda.cu:7:2: note: in expansion of macro 'TORCH_CHECK'\n",
                            "/usr/include/v.h(1): error: no\n"
                            "   detected during instantiation of \"f\" at line 7 of cuda.cu\n"}) {
        EXPECT_EQ(parse_errors(log, "/b/"), (CompileErrors{{"cuda.cu", 7, "no"}})) << log;
    }
}

TEST(Diagnostics, FindsTheUnknownName) {
    for (const char* message :
         {"'x' was not declared in this scope; did you mean 'y'?", "'x' is not a member of 'at'",
          "'at::x' has not been declared", "'class at::Tensor' has no member named 'x'",
          "use of undeclared identifier 'x'", "no member named 'x' in namespace 'at'",
          "identifier \"x\" is undefined", "namespace \"at\" has no member \"x\""}) {
        EXPECT_EQ(unknown_name_in(message), "x") << message;
    }
    EXPECT_EQ(unknown_name_in("expected ';' before 'x'"), std::nullopt);
}

TEST(Diagnostics, ReadsAKernelsOwnResources) {
    const auto kernels = parse_resources(
        "ptxas info    : Compiling entry function '_Z1kPf' for 'sm_90'\n"
        "ptxas info    : Function properties for _Z1kPf\n"
        "    24 bytes stack frame, 16 bytes spill stores, 20 bytes spill loads\n"
        "ptxas info    : Used 32 registers, used 1 barriers, 256 bytes smem, 368 bytes cmem[0]\n"
        "ptxas info    : Function properties for helper\n"
        "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n");
    EXPECT_EQ(Json(kernels),
              Json(std::vector<KernelResources>{{"k(float*)", "sm_90", 32, 256, 24, 16, 20}}));
}

TEST(Diagnostics, ReadsAKernelWithAVeryLongName) {
    const std::string name(3000, 'k');
    const auto kernels = parse_resources("ptxas info    : Compiling entry function '" + name +
                                         "' for 'sm_90'\nptxas info    : Used 32 registers\n");
    EXPECT_EQ(Json(kernels), Json(std::vector<KernelResources>{{name, "sm_90", 32}}));
}

TEST(SourceLines, FindsALineThroughEscapesFormattingAndRepeats) {
    const char* python =
        "A = '''\nint first() {\n  return x;\n}\n'''\n"
        "B = f'''\nint the_second_function(int argument) {{\n  return x;\n  int n = {SIZE};\n"
        "  puts(\"a long enough line\\\\n\");\n}}\n'''\n";
    const char* second =
        "#include <a>\n\nint the_second_function(int argument) {\n  return x;\n  int n = 4;\n"
        "  puts(\"a long enough line\\n\");\n}\n";
    EXPECT_EQ(find_in_python(second, 4, python), 8);
    EXPECT_EQ(find_in_python(second, 5, python), 9);
    EXPECT_EQ(find_in_python(second, 6, python), 10);
    EXPECT_EQ(find_in_python("read from a file", 1, python), std::nullopt);
}

TEST(Explanation, CountsWhatItLeavesOut) {
    CompileErrors errors;
    for (int line = 1; line <= 50; ++line) errors.push_back({"main.cpp", line, "no"});
    EXPECT_TRUE(explain(errors, {}, {}).errors.ends_with("main.cpp:4: no\n... and 46 more errors"));
}

TEST(Explanation, AStandardThatIsTooOldIsTheOnlyErrorAndComesWithItsFix) {
    StockPlan plan;
    plan.cflags = {"-fPIC", "-std=c++20", "-O3"};
    plan.cuda_cflags = {"-I/usr/include/c++12", "--std=c++17", "-std=c++20"};
    const std::string refusal =
        "#error C++20 or later compatible compiler is required to use ATen.";
    const Explanation explanation =
        explain({{"/torch/include/ATen/ATen.h", 9, refusal}, {"cuda.cu", 5, "no"}}, plan,
                {"mine.py", "import torch\nflags = ['--std=c++17']\n"});
    EXPECT_EQ(explanation.errors, refusal);
    EXPECT_EQ(
        explanation.fix,
        "Remove --std=c++17 from extra_cuda_cflags. This PyTorch passes -std=c++20 by itself.");
    EXPECT_EQ(explanation.line, 2);
}

Vocabulary small_vocabulary() {
    const std::string lean =
        "#define EOF (-1)\nint time(int); namespace std { struct array {}; }\n";
    return Vocabulary::from_text(
        Vocabulary::of(lean + "#define WITH_THREAD 1\ntypedef int digit; namespace torch::nn { "
                              "template <int N> struct Linear { int member; }; }",
                       lean)
            .to_text());
}

TEST(Vocabulary, KnowsWhereEachNameIs) {
    const Vocabulary stock = small_vocabulary();
    EXPECT_EQ(stock.globals.text, "\nEOF\nWITH_THREAD\ndigit\nstd\ntime\ntorch\n");
    EXPECT_EQ(stock.beyond_lean.text, "\nWITH_THREAD\ndigit\ntorch\n");
    for (const char* name : {"EOF", "Linear", "array", "nn", "std", "time", "torch"})
        EXPECT_TRUE(stock.declared.contains(name)) << name;
    for (const char* name : {"", "A", "N", "tim", "times", "zz"})
        EXPECT_FALSE(stock.declared.contains(name)) << name;
}

TEST(Fidelity, NoticesWhatTheFullHeadersWouldBreak) {
    const auto word = [](const std::string& source) {
        return word_needing_full_headers(Lexed(source), small_vocabulary());
    };
    const std::string header = "#include <torch/extension.h>\n";
    EXPECT_EQ(word("#define N 4\n" + header), "N");
    EXPECT_EQ(word(header + "int f(int WITH_THREAD);"), "WITH_THREAD");
    EXPECT_EQ(word(header + "int digit(int);"), "digit");
    EXPECT_EQ(word(header + "#define N 4\nint f(int digit);"), std::nullopt);
    EXPECT_EQ(word(header + "#include <pybind11/stl.h>"), "pybind11");
    EXPECT_THROW(refuse_clashes(CudaSource("__constant__ int time[2];"), small_vocabulary()),
                 NeedsStockBuild);
}

TEST(Fidelity, AFileIsNotGivenHeadersThatItLacks) {
    const auto require = [](const char* source) {
        require_lean_headers(Lexed(source), small_vocabulary());
    };
    require("int f();\n#include <torch/all.h>\ntorch::Tensor a;");
    require("#include <ATen/ATen.h>\n#include <torch/library.h>\nTORCH_LIBRARY(a, m) {}");
    for (const char* source :
         {"#include <c10/util/Half.h>", "#include <ATen/ATen.h>\ntorch::Tensor a;",
          "#include <ATen/ATen.h>\nTORCH_LIBRARY(a, m) {}", "at::Tensor a;\n#include <torch/all.h>",
          "#define N 4\n#include <torch/types.h>"}) {
        EXPECT_THROW(require(source), NeedsStockBuild) << source;
    }
}

TEST(Symbols, InstancesAreReadFromADumpAsFromAnObject) {
    const std::string marker = "_ZZ1kIfEvPT_E16warpjudge_kernel";
    EXPECT_EQ(kernel_instances(markers_in_dump("  static const void * volatile " + marker +
                                               ";\n  launch (&" + marker + ", &a);")),
              Arguments{"void k<float>(float*)"});
}

TEST(Fidelity, OnlyErrorsThatNoHeaderCouldMendAreCertain) {
    const Half half{"", {}, {"left_out"}};
    const auto certain = [&](Likeness likeness, const std::string& message, const char* line) {
        return is_certain({"cuda.cu", 1, message}, line, likeness, half, small_vocabulary());
    };
    EXPECT_TRUE(certain(Likeness::device_half, "identifier \"typo\" is undefined", "typo;"));
    EXPECT_TRUE(certain(Likeness::device_half, "expected a \";\"", "int a b;"));
    EXPECT_FALSE(certain(Likeness::device_half, "identifier \"digit\" is undefined", "digit d;"));
    EXPECT_FALSE(certain(Likeness::device_half, "identifier \"left_out\" is undefined", ""));
    EXPECT_FALSE(certain(Likeness::device_half, "expected a \";\"", "std::array a;"));
    EXPECT_TRUE(certain(Likeness::light, "'typo' is not a member of 'torch'", "torch::typo();"));
    EXPECT_FALSE(certain(Likeness::light, "'nn' is not a member of 'torch'", "torch::nn::Linear"));
    EXPECT_FALSE(certain(Likeness::light, "'nn' is not a member of 'torch'", "nn::Linear::member"));
    EXPECT_FALSE(certain(Likeness::light, "'omp.h' file not found", "#include <omp.h>"));
    EXPECT_TRUE(certain(Likeness::light, "'array' was not declared in this scope", "f(array);"));
    EXPECT_FALSE(certain(Likeness::light, "'array' was not declared in this scope", "array(x);"));
    EXPECT_FALSE(certain(Likeness::light, "no matching function", "f(1);"));
    EXPECT_TRUE(certain(Likeness::host_half, "no matching function", "f(1);"));
    EXPECT_FALSE(certain(Likeness::host_half, "no matching function", "cudaMemcpyToSymbol(a);"));
}

TEST(Flags, TheHostHalfGetsWhatNvccWouldPassOn) {
    EXPECT_EQ(host_flags({"-DA=1", "-isystem", "/s", "-gencode", "arch=compute_90,code=sm_90",
                          "--use_fast_math", "--compiler-options", "-fPIC,-fopenmp", "-Xptxas=-O1",
                          "-O3", "--std=c++20"}),
              (Arguments{"-DA=1", "-isystem/s", "-fPIC", "-fopenmp", "-O3", "-std=c++20"}));
    for (const char* flag : {"-rdc=true", "--default-stream=per-thread", "-Xcompiler=-Werror"}) {
        EXPECT_THROW(host_flags({flag}), NeedsStockBuild) << flag;
    }
}

TEST(Flags, GlueKeepsOnlyThoseThatItCouldNotice) {
    const Arguments usual{"-fPIC", "-O2",   "-march=native", "-ffast-math",
                          "-g",    "-Wall", "-fopenmp",      "-fPIC"};
    const auto for_header = [](const Arguments& flags, const Words& words) {
        return header_flags(shared_flags(flags, words).value(), small_vocabulary());
    };
    EXPECT_EQ(for_header(usual + Arguments{"-DNDEBUG"}, {}), (Arguments{"-Og", "-fPIC"}));
    EXPECT_EQ(for_header({"-fPIC"}, {"for"}), (Arguments{"-Og", "-fPIC"}));
    EXPECT_EQ(for_header(usual, {"for"}),
              (Arguments{"-O3", "-march=native", "-ffast-math", "-fPIC"}));
    EXPECT_EQ(shared_flags({"-Wno-narrowing", "-funsigned-char"}, {}),
              (Arguments{"-Og", "-Wno-narrowing", "-funsigned-char"}));
    for (const char* word : {"omp", "immintrin", "__FAST_MATH__"})
        EXPECT_EQ(shared_flags(usual, {word}), std::nullopt) << word;
}

TEST(Flags, AHeaderIsSharedUnlessAFlagCouldChangeIt) {
    EXPECT_EQ(header_flags({"-DTORCH_EXTENSION_NAME=a", "-DTILE=4", "-DN=4", "-DNDEBUG", "-I/mine",
                            "-Wall", "-mavx2", "-O2", "-O3", "-mavx2"},
                           small_vocabulary()),
              (Arguments{"-DN=4", "-DNDEBUG", "-O3", "-mavx2"}));
}

}  // namespace
}  // namespace warpjudge
