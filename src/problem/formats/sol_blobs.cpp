#include "problem/formats/sol_blobs.hpp"

#include <fmt/ranges.h>

#include <cstring>

namespace warpjudge {
namespace {

constexpr size_t most_blob_header_bytes = size_t{1} << 20;

/// A file has its header's length, then the header as JSON, and then the tensors' bytes.
struct BlobHeader {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    OrderedJson tensors;
    uint64_t end = 0;
};

std::optional<BlobHeader> header_of_blob(const fs::path& file) {
    try {
        uint64_t length = 0;
        if (!fs::is_regular_file(file) || fs::file_size(file) < sizeof length) return std::nullopt;
        const std::string start = read_file(file, sizeof length);
        std::memcpy(&length, start.data(), start.size());
        if (length > most_blob_header_bytes) return std::nullopt;
        const uint64_t end = sizeof length + length;
        std::optional<OrderedJson> json =
            parse_shallow_json(read_file(file, end).substr(start.size()));
        if (!json || !json->is_object()) return std::nullopt;
        return BlobHeader{std::move(*json), end};
    } catch (const std::system_error&) {
        return std::nullopt;
    }
}

/// A root may already end with the path's first parts, as SOL-ExecBench allows.
std::optional<fs::path> look_for_blob(const fs::path& path, const std::vector<fs::path>& roots) {
    for (const fs::path& root : roots) {
        for (auto first = path.begin(); first != path.end(); ++first) {
            fs::path file = root;
            for (auto part = first; part != path.end(); ++part) file /= *part;
            std::error_code absent;
            if (fs::path real = fs::canonical(file, absent); !absent) return real;
        }
    }
    return std::nullopt;
}

std::string blob_dtype_name(const std::string& dtype) {
    static const std::map<std::string, std::string> names{{"float64", "F64"},
                                                          {"float32", "F32"},
                                                          {"float16", "F16"},
                                                          {"bfloat16", "BF16"},
                                                          {"float8_e4m3fn", "F8_E4M3"},
                                                          {"float8_e5m2", "F8_E5M2"},
                                                          {"int64", "I64"},
                                                          {"int32", "I32"},
                                                          {"int16", "I16"},
                                                          {"int8", "I8"},
                                                          {"bool", "BOOL"},
                                                          {"float4_e2m1", "F4"},
                                                          {"float4_e2m1fn_x2", "F4"}};
    return names.at(dtype);
}

}  // namespace

bool is_safetensors(const fs::path& file) {
    return header_of_blob(file).has_value();
}

OrderedJson find_blob(const Entry& input, const std::vector<fs::path>& roots,
                      const std::string& dtype, const std::vector<int64_t>& shape) {
    const Entry path = input["path"];
    const Entry key = input["tensor_key"];
    const std::optional<fs::path> file = look_for_blob(path.text(), roots);
    if (!file) {
        path.fail(
            fmt::format("names {}, which is not in {}. Fetch the blobs, and set "
                        "FLASHINFER_TRACE_DIR to their trace set",
                        shorten(path.text(), 300), roots.front().string()));
    }
    const std::optional<BlobHeader> header = header_of_blob(*file);
    if (!header) {
        path.fail(fmt::format(
            "names {}, which is no safetensors file. If it is in Git LFS, run `git lfs pull`",
            file->string()));
    }
    const Entry tensor = Entry(header->tensors, *file)[key.text()];
    if (!tensor)
        key.fail(fmt::format("is '{}', which {} lacks", shorten(key.text(), 80), file->string()));

    const std::string wanted_dtype = blob_dtype_name(dtype);
    std::vector<int64_t> wanted = shape;
    if (wanted_dtype == "F4" && !wanted.empty()) wanted.back() *= 2;  // PyTorch counts pairs
    std::vector<int64_t> found;
    for (const Entry& size : tensor["shape"].items()) found.push_back(size.size());
    if (tensor["dtype"].text() != wanted_dtype || found != wanted) {
        key.fail(fmt::format("names a tensor of {}{} in {}, and the definition asks for {}{}",
                             shorten(tensor["dtype"].text(), 20), found, file->string(),
                             wanted_dtype, wanted));
    }
    const std::vector<Entry> ends = tensor["data_offsets"].items();
    if (ends.size() != 2 || ends[0].size() > ends[1].size() ||
        header->end + ends[1].size() > fs::file_size(*file))
        tensor["data_offsets"].fail("does not lie within the file, which may be cut short");
    return {{"path", file->string()},
            {"start", header->end + ends[0].size()},
            {"bytes", ends[1].size() - ends[0].size()}};
}

}  // namespace warpjudge
