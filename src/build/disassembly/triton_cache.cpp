#include "build/disassembly/triton_cache.hpp"

#include <algorithm>

#include "sandbox/settings.hpp"
#include "sandbox/view.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_triton_entries = 10'000;  // a kernel has nine or so
constexpr size_t most_triton_kernels = 128;
constexpr size_t most_triton_file_bytes = size_t{8} << 20;
constexpr size_t most_triton_bytes = size_t{128} << 20;
constexpr size_t most_metadata_bytes = size_t{64} << 10;

/// Each kernel has a folder, with NAME.cubin, NAME.ptx and NAME.json.
std::vector<fs::path> find_cubins(const fs::path& folder, bool& is_whole) {
    std::vector<fs::path> cubins;
    size_t entries = 0;
    std::error_code unreadable;
    constexpr auto options = fs::directory_options::skip_permission_denied;
    for (fs::recursive_directory_iterator entry(folder, options, unreadable), end; entry != end;
         entry.increment(unreadable)) {
        if (++entries > most_triton_entries) {
            is_whole = false;
            break;
        }
        if (entry.depth() > 0) entry.disable_recursion_pending();
        if (entry->path().extension() == ".cubin") cubins.push_back(entry->path());
    }
    std::ranges::sort(cubins);
    return cubins;
}

std::optional<TritonVariant> variant_in(const std::string& metadata) {
    try {
        const Json fields = Json::parse(metadata);
        return TritonVariant{fields.at("num_warps"), fields.at("num_stages"), fields.at("shared")};
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

}  // namespace

TritonCache read_triton_cache(const fs::path& scratch) {
    // read_left_file would follow a link that has taken the place of a folder on the way.
    View view;
    view.add(scratch);
    TritonCache cache;
    size_t total_bytes = 0;
    const fs::path folder = scratch_variables(scratch).at("TRITON_CACHE_DIR");
    for (fs::path& path : find_cubins(folder, cache.is_whole)) {
        if (cache.kernels.size() == most_triton_kernels || total_bytes > most_triton_bytes) {
            cache.is_whole = false;
            break;
        }
        const auto read = [&](const char* extension, size_t limit_bytes) {
            return view.read(path.replace_extension(extension), limit_bytes).value_or("");
        };
        TritonKernel kernel{read(".cubin", most_triton_file_bytes),
                            read(".ptx", most_triton_file_bytes),
                            variant_in(read(".json", most_metadata_bytes))};
        total_bytes += kernel.cubin.size() + kernel.ptx.size();
        if (kernel.cubin.size() == most_triton_file_bytes) {
            cache.is_whole = false;
        } else if (!kernel.cubin.empty()) {
            cache.kernels.push_back(std::move(kernel));
        }
    }
    return cache;
}

}  // namespace warpjudge
