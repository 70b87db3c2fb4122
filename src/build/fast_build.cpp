#include "build/fast_build.hpp"

#include <future>

#include "base/text.hpp"
#include "build/disassembly/kept_ptx.hpp"
#include "build/fidelity.hpp"
#include "build/flags.hpp"
#include "build/parts.hpp"
#include "build/registrar.hpp"
#include "build/source_lines.hpp"

namespace warpjudge {
namespace {

// What clang only warns of, and GCC refuses; and the names that GCC's libraries were built with.
const Arguments like_gcc{"-Werror=c99-designator", "-Werror=reorder-init-list",
                         "-fclang-abi-compat=14"};

// For nvcc, so that it leaves the PTX and says what each kernel needs.
const Arguments keeping_details{"--keep", "-Xptxas=-v"};

Compiler require_compiler(const std::string& name) {
    if (auto compiler = find_compiler(name)) return *compiler;
    throw NeedsStockBuild("the compiler is not a single program: " + shorten(name, 80));
}

/// Whether a C++ file has nothing but prototypes and a module, and no header of its own.
bool only_declares(const Lexed& source) {
    const auto is_light = [](const Token& token) {
        const Directive directive(token);
        return directive.name == "line" ||
               is_one_of(directive.header(), {"torch/extension.h", "vector", "tuple", "string"});
    };
    return std::count(source.code.begin(), source.code.end(), "{") ==
               (mentions(source.code, "PYBIND11_MODULE") ? 1 : 0) &&
           std::all_of(source.directives.begin(), source.directives.end(), is_light);
}

class FastBuild {
  public:
    FastBuild(const StockPlan& plan, Kits& kits, Workshop& workshop, bool may_use_clang)
        : plan_(plan),
          kits_(kits),
          workshop_(workshop),
          cxx_(require_compiler(plan.cxx)),
          parts_(read_parts(plan, workshop.view(), attempt_.dependencies)),
          has_cuda_(std::ranges::any_of(parts_, &Part::is_cuda)),
          stock_(kits_.vocabulary(has_cuda_ ? require_compiler(plan.nvcc) : cxx_, {})) {
        for (const Part& part : parts_) {
            if (part.cuda) refuse_clashes(*part.cuda, stock_);
            if (part.uses_pytorch && part.path.starts_with('/'))
                require_lean_headers(Lexed(source_of(part)), stock_);
            if (part.host_refusal) attempt_.report.fallback_reason = part.host_refusal;
            bound_for_stock_ |= part.host_refusal.has_value();
        }
        // Only glue: a CPU kernel's machine code must be the stock compiler's.
        if (may_use_clang && has_cuda_) clang_ = find_compiler("clang++");
    }

    BuildAttempt run() {
        attempt_.report.rung = Rung::light;
        for (const Part& part : parts_) {
            if (refuses_standard(part)) return attempt_;
        }
        if (std::ranges::any_of(parts_, defines_module))
            binder_ = std::async(std::launch::async, [this] { return kits_.binder(cxx_); });
        for (Part& part : parts_) {
            if (part.cuda && !has_templates(part)) start_device_half(part, {});
        }
        climb_down_to(Rung::light);
        for (Part& part : parts_) {
            if (part.cuda && !has_templates(part)) finish(part, part.device);
        }
        climb_down_to(Rung::full);
        finish_templates();
        if (attempt_.errors.empty()) link();

        attempt_.dependencies.merge(workshop_.files_read());
        return attempt_;
    }

  private:
    static const std::string& source_of(const Part& part) {
        return part.cuda ? part.cuda->text : part.host.half.text;
    }

    static bool has_templates(const Part& part) {
        return part.cuda && part.cuda->has_kernel_templates();
    }

    static bool defines_module(const Part& part) {
        return words_in(tokenize(part.host.half.text)).contains("PYBIND11_MODULE");
    }

    /// Whether the part's flags name a C++ standard that is too old for PyTorch. The light rung
    /// leaves out some of the headers that say so, and could accept what the stock build rejects.
    bool refuses_standard(const Part& part) {
        const std::string standard = last_standard(part.flags);
        if (!part.uses_pytorch || standard.empty() || standard == pytorch_standard(plan_.cflags))
            return false;
        const char* header = part.is_cuda ? "torch/types.h" : "torch/extension.h";
        const std::optional<std::string> refusal = kits_.refusal_of(cxx_, header, standard);
        if (refusal) attempt_.errors = {{"", 0, *refusal}};
        return refusal.has_value();
    }

    /// Compiles, side by side, the host units that are still waiting.
    void climb_down_to(Rung rung) {
        if (bound_for_stock_ || !attempt_.errors.empty()) return;
        for (Part& part : parts_) {
            if (part.host.state == Unit::State::waiting) start_host_unit(part, rung);
        }
        for (Part& part : parts_) start_templates_early(part);
        // Errors are listed in this order, and those in CUDA files matter most.
        for (const bool is_cuda : {true, false}) {
            for (Part& part : parts_) {
                if (part.is_cuda == is_cuda && part.host.state == Unit::State::running)
                    finish_host_unit(part, rung);
            }
        }
    }

    void start_host_unit(Part& part, Rung rung) {
        Unit& unit = part.host;
        if (!part.uses_pytorch) return start_whole_file(part);
        const Lexed source(source_of(part));
        Arguments command;
        if (rung == Rung::light) {
            if (const auto word = word_needing_full_headers(source, stock_)) {
                attempt_.report.fallback_reason = "PyTorch's full headers also use " + *word;
                return;
            }
            command = light_command(part, source);
        } else {
            const bool full = starts_with_extension_header(source, stock_);
            command = command_for(part, cxx_, full ? Headers::full : Headers::lean, flags_of(part));
            unit.likeness = part.cuda ? Likeness::host_half : Likeness::exact;
            attempt_.report.rung = rung;
        }
        if (part.cuda) {
            // nvcc adds this folder by itself.
            for (const std::string& flag : flags_starting_with(part.flags, {"-isystem"})) {
                command.push_back("-idirafter" + flag.substr(flag.find('m') + 1) + "/cccl");
            }
        }
        workshop_.write(unit.name + ".cpp", unit.half.text);
        start(unit, command + Arguments{"-isystem", plan_.support_folder, "-c", unit.name + ".cpp",
                                        "-o", unit.name + ".o"});
    }

    void finish_host_unit(Part& part, Rung rung) {
        finish(part, part.host);
        // What a function without its `return` does depends on the compiler and its flags.
        if (part.host.state != Unit::State::compiled ||
            !contains(part.host.log, "[-Wreturn-type]") || flags_of(part) == part.flags)
            return;
        part.keeps_own_flags = true;
        start_host_unit(part, rung);
        finish(part, part.host);
    }

    void start_whole_file(Part& part) {
        const Arguments command =
            part.is_cuda ? nvcc_command() + keeping_details : Arguments{cxx_.path} + plan_.cflags;
        part.host.likeness = Likeness::exact;
        start(part.host, command + Arguments{"-c", part.path, "-o", part.host.name + ".o"});
    }

    /// Without CUDA, code is the kernel itself, whose machine code must be the stock build's.
    Arguments flags_of(const Part& part) const {
        const std::string& text = part.host.half.text;
        if (!part.uses_pytorch || part.keeps_own_flags ||
            !(has_cuda_ || only_declares(Lexed(text))))
            return part.flags;
        return shared_flags(part.flags, words_in(tokenize(text))).value_or(part.flags);
    }

    Arguments light_command(Part& part, const Lexed& source) {
        const Arguments flags = Arguments{"-I" + plan_.support_folder + "/light"} + flags_of(part);
        const Headers headers =
            !part.cuda && only_declares(source) ? Headers::signatures : Headers::lean;
        if (clang_ && suit_clang(flags) && !part.keeps_own_flags) {
            try {
                return command_for(part, *clang_, headers, flags + like_gcc);
            } catch (const NeedsStockBuild&) {
                clang_.reset();  // it cannot compile PyTorch's headers
            }
        }
        return command_for(part, cxx_, headers, flags);
    }

    Arguments command_for(Part& part, const Compiler& compiler, Headers headers,
                          const Arguments& flags) {
        PrecompiledHeader header =
            kits_.precompiled(compiler, headers, header_flags(flags, stock_));
        if (header.entry) workshop_.let_read(header.entry->folder);
        part.host.header = std::move(header.entry);
        Arguments command = Arguments{compiler.path} + header.flags + flags;
        if (!has_templates(part) || compiler.is_clang()) return command;
        return command + Arguments{"-fdump-tree-omplower-asmname=" + part.host.name + ".functions",
                                   "-fdump-tree-ssa=" + part.host.name + ".optimizing"};
    }

    /// Only the host half knows which instances of a kernel template are launched. GCC has dumped
    /// them all by the time that it begins to optimize, so nvcc need not wait for the rest.
    void start_templates_early(Part& part) {
        Unit& host = part.host;
        if (!has_templates(part) || host.state != Unit::State::running || part.device.job ||
            !workshop_.await_file(host.job.value(), host.name + ".optimizing"))
            return;
        const Arguments instances =
            kernel_instances(markers_in_dump(workshop_.read(host.name + ".functions")));
        if (!instances.empty()) start_device_half(part, instances);
    }

    /// The object file has the last word on the instances, since a dump's format may change.
    void finish_templates() {
        for (Part& part : parts_) {
            if (!has_templates(part)) continue;
            const Arguments instances =
                part.host.state == Unit::State::compiled
                    ? kernel_instances(symbols_in(part.host.name + ".o", workshop_))
                    : part.instances;
            if (!part.device.job || instances != part.instances) start_device_half(part, instances);
        }
        for (Part& part : parts_) {
            if (has_templates(part)) finish(part, part.device);
        }
    }

    Arguments nvcc_command() const { return Arguments{plan_.nvcc} + plan_.cuda_cflags; }

    void start_device_half(Part& part, const Arguments& instances) {
        Unit& unit = part.device;
        unit.job.reset();  // ends an earlier run, which writes the same files
        part.second_reading.reset();
        part.instances = instances;
        unit.half = device_half(part.cuda.value(), instances);
        unit.likeness = Likeness::device_half;
        workshop_.write(unit.name + ".cu", unit.half.text + macro_guards(unit.half, stock_));
        const Arguments nvcc = nvcc_command() + Arguments{unit.name + ".cu"};
        // nvcc reads device code once more without this macro, and may fail only then.
        if (unit.half.words.contains("__CUDA_ARCH__")) {
            part.second_reading.emplace(
                workshop_.start(nvcc + Arguments{"-cuda", "-o", unit.name + ".second.ii"}));
        }
        start(unit, nvcc + keeping_details + Arguments{"-fatbin", "-o", unit.name + ".fatbin"});
    }

    void start(Unit& unit, const Arguments& command) {
        unit.job.emplace(workshop_.start(command + Arguments{"-MD", "-MF", unit.name + ".d"}));
        unit.state = Unit::State::running;
    }

    void finish(Part& part, Unit& unit) {
        ToolRun result = workshop_.finish(std::move(unit.job.value()));
        if (&unit == &part.device && part.second_reading && result.succeeded) {
            const ToolRun second = workshop_.finish(std::move(*part.second_reading));
            if (!second.succeeded) result = second;
        }
        unit.log = std::move(result.log);
        unit.state = result.succeeded ? Unit::State::compiled : weigh_errors(part, unit);
    }

    /// Keeps the errors that are certain, if the first one is.
    Unit::State weigh_errors(const Part& part, const Unit& unit) {
        std::vector<CompileError> errors = parse_errors(unit.log, workshop_.path(""));
        quote_lines(errors, workshop_.view());
        if (unit.header && is_damaged(unit.log)) unit.header->discard();
        const CompileError first =
            errors.empty() ? CompileError{"", 0, trim(unit.log)} : errors.front();
        const Vocabulary* stock = part.uses_pytorch ? vocabulary_for_errors() : &stock_;
        bool certain = !errors.empty() && (!part.cuda || part.cuda->is_plain());
        std::erase_if(errors, [&](const CompileError& error) {
            const std::string line = line_at(error, plan_);
            const bool can_tell = stock != nullptr || line.starts_with('#');
            if (can_tell && is_certain(error, line, unit.likeness, unit.half,
                                       stock != nullptr ? *stock : stock_))
                return false;
            // A macro that is missing shows as an unknown name, and not always as the first error.
            const bool same_line = error.file == first.file && error.line == first.line;
            certain &= error != first && !(same_line && unknown_name_in(error.message));
            return true;
        });
        if (certain) {
            attempt_.errors.insert(attempt_.errors.end(), errors.begin(), errors.end());
            return Unit::State::rejected;
        }
        if (!bound_for_stock_) attempt_.report.fallback_reason = shorten(first.message, 200);
        bound_for_stock_ |= &unit == &part.device || !part.uses_pytorch;
        return Unit::State::waiting;
    }

    static bool is_damaged(const std::string& log) {
        return contains(log, "internal compiler error: Seg") || contains(log, "[-Winvalid-pch]") ||
               contains(log, "error: malformed or corrupted AST file") ||
               contains(log, "cannot read PCH file");
    }

    /// Null if one of the source's headers cannot be read, which leaves its names unknown.
    const Vocabulary* vocabulary_for_errors() {
        Arguments more;
        for (const Part& part : parts_) {
            if (part.cuda) more = more + headers_left_out(*part.cuda);
        }
        try {
            if (more.empty()) return &stock_;
            if (!wider_stock_) wider_stock_ = kits_.vocabulary(require_compiler(plan_.nvcc), more);
            return &*wider_stock_;
        } catch (const NeedsStockBuild&) {
            return nullptr;
        }
    }

    void link() {
        for (const Part& part : parts_) {
            if (part.host.state == Unit::State::compiled &&
                (!part.cuda || part.device.state == Unit::State::compiled))
                continue;
            throw NeedsStockBuild(attempt_.report.fallback_reason.value_or("it did not compile"));
        }
        Arguments command{cxx_.path};
        std::string nvcc_log;
        Registrar registrar(plan_, cxx_, workshop_);
        for (const Part& part : parts_) {
            command.push_back(part.host.name + ".o");
            if (part.cuda) command.push_back(registrar.compile(part));
            if (part.is_cuda) nvcc_log += part.cuda ? part.device.log : part.host.log;
        }
        const auto binds_lightly = [](const Part& part) {
            return part.host.likeness == Likeness::light && defines_module(part);
        };
        std::optional<Stored> binder;
        if (std::ranges::any_of(parts_, binds_lightly)) {
            command.push_back(binder.emplace(binder_.get()).folder / "binder.o");
            workshop_.let_read(binder->folder);
        }
        if (const auto linker = fast_linker_flag()) command.push_back(*linker);
        const ToolRun linked =
            workshop_.run(command + plan_.ldflags +
                          Arguments{"-Wl,--dependency-file=link.d", "-o", "library.so"});
        if (linked.succeeded) {
            attempt_.report.kernels = parse_resources(nvcc_log);
            attempt_.ptx = ptx_left_in(workshop_.path(""));
            return;
        }
        if (!contains(linked.log, "cannot find -l") && !contains(linked.log, "find library -l")) {
            throw NeedsStockBuild(shorten(trim(linked.log), 200));
        }
        attempt_.errors = parse_errors(linked.log, workshop_.path(""));
    }

    const StockPlan& plan_;
    Kits& kits_;
    Workshop& workshop_;
    BuildAttempt attempt_;
    Compiler cxx_;
    std::optional<Compiler> clang_;
    std::deque<Part> parts_;
    bool has_cuda_;
    Vocabulary stock_;
    std::optional<Vocabulary> wider_stock_;
    bool bound_for_stock_ = false;
    std::future<Stored> binder_;
};

}  // namespace

BuildAttempt build_fast(const StockPlan& plan, Kits& kits, Workshop& workshop, bool may_use_clang) {
    return FastBuild(plan, kits, workshop, may_use_clang).run();
}

}  // namespace warpjudge
