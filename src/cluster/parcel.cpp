#include "cluster/parcel.hpp"

#include <openssl/evp.h>

#include "log/log.hpp"

namespace warpjudge::cluster {
namespace {

constexpr uintmax_t most_parcel_file_bytes = uintmax_t{64} << 20;

std::string recoded(const std::string& text, size_t room_bytes,
                    int (*recode)(unsigned char*, const unsigned char*, int)) {
    std::string result(room_bytes, '\0');
    const int count =
        recode(reinterpret_cast<unsigned char*>(result.data()),
               reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
    if (count < 0) throw std::runtime_error("a file is not in base64");
    result.resize(count);
    return result;
}

std::string to_base64(const std::string& bytes) {
    return recoded(bytes, (bytes.size() + 2) / 3 * 4 + 1, EVP_EncodeBlock);
}

std::string from_base64(const std::string& text) {
    std::string bytes = recoded(text, text.size(), EVP_DecodeBlock);
    // OpenSSL decodes the padding too.
    bytes.resize(bytes.size() - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
    return bytes;
}

/// -1 if there is no such file.
int64_t size_of_dependency(const std::string& path) {
    std::error_code absent;
    const uintmax_t bytes = fs::file_size(path, absent);
    return absent ? -1 : static_cast<int64_t>(bytes);
}

}  // namespace

std::optional<Parcel> pack_entry(const Cache& cache, const fs::path& entry_folder) {
    try {
        const Json manifest = Json::parse(read_file(entry_folder / "entry.json"));
        if (!manifest.at("details").value("user_files", Json()).empty()) return std::nullopt;
        Parcel parcel{manifest.at("recipe"), {}, {}, OrderedJson(manifest.at("details"))};
        for (const auto& file : manifest.at("files").items()) {
            const fs::path path = entry_folder / file.key();
            if (fs::file_size(path) > most_parcel_file_bytes) return std::nullopt;
            parcel.files[file.key()] = to_base64(read_file(path));
        }
        for (const auto& file : manifest.at("dependencies").items()) {
            // What lies in the cache, such as a precompiled header, follows from the recipe.
            if (!file.key().starts_with((cache.folder / "").string()))
                parcel.dependencies[file.key()] = size_of_dependency(file.key());
        }
        return parcel;
    } catch (const std::exception& error) {
        write_log("a build cannot be sent: {}", error.what());
        return std::nullopt;
    }
}

bool unpack_entry(const Cache& cache, const Parcel& parcel) {
    try {
        const CacheEntry entry(cache, parcel.recipe);
        if (entry.find()) return true;
        Products products{{}, {}, Json(parcel.details)};
        for (const auto& [path, bytes] : parcel.dependencies) {
            if (size_of_dependency(path) != bytes) throw std::runtime_error(path + " differs here");
            products.dependencies.insert(path);
        }
        const ScratchFolder scratch(cache.folder / "scratch");
        for (const auto& [name, text] : parcel.files) {
            products.files.push_back(scratch.path() / fs::path(name).filename());
            write_file(products.files.back(), from_base64(text));
        }
        entry.publish(products);
        return true;
    } catch (const std::exception& error) {
        write_log("another host's build is not used: {}", error.what());
        return false;
    }
}

}  // namespace warpjudge::cluster
