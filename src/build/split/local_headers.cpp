#include "build/split/local_headers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "build/split/cuda_source.hpp"
#include "build/split/rewriter.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_inclusions = 64;
constexpr size_t most_header_bytes = size_t{1} << 20;

/// Where a compiler thinks it is, as `#line` directives move it.
struct Position {
    std::string quoted_name;
    ptrdiff_t line_offset = 0;
};

std::string quoted_path(const fs::path& path) {
    return '"' + replace_all(replace_all(path.string(), "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::vector<fs::path> folders_to_search(const fs::path& header, const fs::path& includer,
                                        std::vector<fs::path> include_folders) {
    if (header.is_absolute()) return {"/"};
    if (includer.is_absolute())
        include_folders.insert(include_folders.begin(), includer.parent_path());
    return include_folders;
}

class Flattener {
  public:
    Flattener(const std::vector<fs::path>& folders, const HeaderReader& read)
        : folders_(folders), read_(read) {}

    // NOLINTNEXTLINE(misc-no-recursion): bounded by most_inclusions
    std::string flatten(std::string_view source, const fs::path& path) {
        Rewriter rewriter(source);
        Position position{quoted_path(path)};
        for (const Token& token : Lexed(source).directives) {
            const Directive directive(token);
            const ptrdiff_t next_line = std::count(source.begin(), token.text.end(), '\n') + 2;
            if (directive.name == "line" && directive.operands.size() == 2) {
                position = {std::string(directive.operands[1].text),
                            std::atoi(directive.operands[0].text.data()) - next_line};
            }
            if (directive.header().empty()) continue;
            if (const auto header =
                    find(directive.header(), directive.includes_with_quotes() ? path : "")) {
                rewriter.replace(
                    token, fmt::format("{}\n#line {} {}", include(*header),
                                       next_line + position.line_offset, position.quoted_name));
            }
        }
        return rewriter.result();
    }

    std::set<std::string> files;

  private:
    std::optional<fs::path> find(const fs::path& header, const fs::path& includer) const {
        for (const fs::path& folder : folders_to_search(header, includer, folders_)) {
            if (read_(folder / header, 0)) return folder / header;
        }
        return std::nullopt;
    }

    // NOLINTNEXTLINE(misc-no-recursion)
    std::string include(const fs::path& header) {
        const fs::path canonical = fs::canonical(header);
        if (open_.contains(canonical)) return "";  // a cycle, which only its guard could end
        std::string text = read_(header, most_header_bytes).value_or("");
        if (++inclusions_ > most_inclusions || text.size() == most_header_bytes) {
            throw NeedsStockBuild("its own headers are too many or too large to split");
        }
        files.insert(header);
        text = without_byte_order_mark(text);
        Rewriter rewriter(text);
        bool once = false;
        for (const Token& token : Lexed(text).directives) {
            const Directive directive(token);
            if (directive.name != "pragma" || !mentions(directive.operands, "once")) continue;
            rewriter.replace(token, "");
            once = true;
        }
        open_.insert(canonical);
        std::string body = line_directive(header) + flatten(rewriter.result(), header) + "\n";
        open_.erase(canonical);
        if (!once) return body;
        return fmt::format("#ifndef ONCE_{0}\n#define ONCE_{0}\n{1}\n#endif",
                           sha256_hex(canonical.string()), body);
    }

    const std::vector<fs::path>& folders_;
    const HeaderReader& read_;
    std::set<fs::path> open_;
    size_t inclusions_ = 0;
};

}  // namespace

std::string line_directive(const fs::path& path) {
    return fmt::format("#line 1 {}\n", quoted_path(path));
}

std::set<std::string> places_without_header(std::string_view source, const fs::path& path,
                                            const std::vector<fs::path>& include_folders) {
    std::set<std::string> places;
    for (const Token& token : Lexed(source).directives) {
        const Directive directive(token);
        const fs::path header = directive.header();
        if (header.empty()) continue;
        const fs::path includer = directive.includes_with_quotes() ? path : "";
        for (const fs::path& folder : folders_to_search(header, includer, include_folders)) {
            if (std::error_code unreadable; fs::exists(folder / header, unreadable)) break;
            places.insert(folder / header);
        }
    }
    return places;
}

Flattened flatten_local_headers(const std::string& source, const std::string& name,
                                const std::vector<fs::path>& include_folders,
                                const HeaderReader& read) {
    Flattener flattener(include_folders, read);
    std::string text = flattener.flatten(source, name);
    return {std::move(text), std::move(flattener.files)};
}

}  // namespace warpjudge
