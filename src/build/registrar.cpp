#include "build/registrar.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace warpjudge {
namespace {

std::string run_or_give_up(Workshop& workshop, const Arguments& command) {
    ToolRun result = workshop.run(command);
    if (!result.succeeded) throw NeedsStockBuild(shorten(trim(result.log), 200));
    return std::move(result.log);
}

}  // namespace

std::vector<Symbol> symbols_in(const std::string& file, Workshop& workshop) {
    return parse_symbols(run_or_give_up(workshop, {"readelf", "--syms", "--wide", file}));
}

std::string Registrar::compile(const Part& part) {
    const std::string& name = part.device.name;
    std::vector<Symbol> on_device;
    for (const auto& entry : fs::directory_iterator(workshop_.path(""))) {
        const std::string file = entry.path().filename();
        if (file.starts_with(name + ".") && file.ends_with(".cubin") && on_device.empty())
            on_device = symbols_in(file, workshop_);
    }
    std::set<std::string> variables;
    for (const Item& item : part.cuda.value().items) {
        for (const std::string_view variable : item.names) {
            const bool in_host_half = !part.host.half.hidden_names.contains(variable);
            if (item.kind == Item::Kind::device_variable && in_host_half)
                variables.emplace(variable);
        }
    }
    const Registration registration =
        register_symbols(symbols_in(part.host.name + ".o", workshop_), on_device, variables);
    workshop_.write(name + ".inc", registration.table);
    Arguments globalize{"objcopy", part.host.name + ".o"};
    for (const std::string& symbol : registration.host_symbols) {
        // The linker would merge what nvcc keeps apart.
        if (!registered_.insert(symbol).second)
            throw NeedsStockBuild("two files define " + shorten(demangle(symbol), 200));
        globalize.push_back("--globalize-symbol=" + symbol);
    }
    run_or_give_up(workshop_, globalize);
    run_or_give_up(workshop_,
                   {cxx_.path, "-fPIC", "-I.", fmt::format("-DWARPJUDGE_SYMBOLS=\"{}.inc\"", name),
                    fmt::format("-DWARPJUDGE_FATBIN=\"{}.fatbin\"", name), "-c",
                    plan_.support_folder + "/registration.cpp", "-o", name + ".o"});
    return name + ".o";
}

}  // namespace warpjudge
