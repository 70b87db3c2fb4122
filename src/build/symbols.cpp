#include "build/symbols.hpp"

#include <fmt/format.h>

#include <iterator>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "build/diagnostics.hpp"
#include "build/split/halves.hpp"

namespace warpjudge {
namespace {

struct Stub {
    std::string function;
    std::string marker;
};

/// A function's static variable is mangled as _ZZ<function>E<length><name>.
std::vector<Stub> stubs_among(const std::vector<Symbol>& host) {
    const std::string suffix = fmt::format("E{}{}", stub_marker.size(), stub_marker);
    std::set<std::string_view> names;
    for (const Symbol& symbol : host) names.insert(symbol.name);
    std::vector<Stub> stubs;
    for (const std::string_view name : names) {
        if (!name.starts_with("_ZZ") || !name.ends_with(suffix)) continue;
        const std::string function =
            "_Z" + std::string(name.substr(3, name.size() - 3 - suffix.size()));
        // That of an `extern "C"` function has no mangled name.
        stubs.push_back(
            {names.contains(function) ? function : demangle(function), std::string(name)});
    }
    return stubs;
}

/// nvcc wraps a namespace's `static` names in one more namespace, which it names after the file.
std::string source_name_of(const Symbol& on_device) {
    const std::string name = demangle(on_device.name);
    return name.starts_with("_INTERNAL_") ? name.substr(name.find("::") + 2) : name;
}

}  // namespace

std::vector<Symbol> parse_symbols(std::string_view listing) {
    std::vector<Symbol> symbols;
    for (const std::string& line : split(listing, '\n')) {
        // Number, value, size, type, binding, visibility, perhaps more, section and name.
        std::istringstream words(line);
        const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
        if (fields.size() < 8 || fields[fields.size() - 2] == "UND") continue;
        if (fields[3] != "FUNC" && fields[3] != "OBJECT") continue;
        symbols.push_back(
            {fields.back(), fields[3] == "OBJECT", std::strtoull(fields[2].c_str(), nullptr, 0)});
    }
    return symbols;
}

std::vector<Symbol> markers_in_dump(std::string_view dump) {
    std::vector<Symbol> markers;
    for (size_t end = 0; (end = dump.find(stub_marker, end)) != std::string_view::npos;) {
        const size_t start = dump.find_last_of(" &(\n", end) + 1;
        end += stub_marker.size();
        markers.push_back({std::string(dump.substr(start, end - start)), true});
    }
    return markers;
}

std::vector<std::string> kernel_instances(const std::vector<Symbol>& host) {
    std::vector<std::string> instances;
    for (const Stub& stub : stubs_among(host)) {
        // Only a template's name holds its result type.
        const std::string name = demangle(stub.function);
        if (contains(name, ">(")) instances.push_back(name);
    }
    return instances;
}

Registration register_symbols(const std::vector<Symbol>& host, const std::vector<Symbol>& device,
                              std::set<std::string> variables) {
    std::map<std::string, const Symbol*> on_device;
    for (const Symbol& symbol : device) on_device[source_name_of(symbol)] = &symbol;
    Registration registration;
    std::vector<std::string>& used = registration.host_symbols;
    for (const Stub& stub : stubs_among(host)) {
        const auto kernel = on_device.find(demangle(stub.function));
        if (kernel == on_device.end()) {
            throw NeedsStockBuild("the halves disagree on " +
                                  shorten(demangle(stub.function), 200));
        }
        registration.table += fmt::format("KERNEL({}, \"{}\", \"{}\", \"{}\")\n", used.size(),
                                          stub.function, stub.marker, kernel->second->name);
        used.insert(used.end(), {stub.function, stub.marker});
    }
    for (const Symbol& symbol : host) {
        if (!symbol.is_variable) continue;
        const std::string name = demangle(symbol.name);
        const auto twin = on_device.find(name);
        if (twin == on_device.end() || twin->second->bytes != symbol.bytes) continue;
        registration.table += fmt::format("VARIABLE({}, \"{}\", \"{}\", {})\n", used.size(),
                                          symbol.name, twin->second->name, symbol.bytes);
        used.push_back(symbol.name);
        variables.erase(name.substr(name.rfind(':') + 1));
    }
    if (!variables.empty()) throw NeedsStockBuild("the halves disagree on " + *variables.begin());
    return registration;
}

}  // namespace warpjudge
