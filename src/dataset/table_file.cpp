#include "dataset/table_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <random>

#include "base/wait.hpp"
#include "sandbox/python.hpp"
#include "verdict/codes.hpp"

namespace warpjudge::dataset {
namespace {

constexpr double conversion_patience_s = 24 * 3600;  // a large run has many gigabytes

fs::path draft_beside(const fs::path& path) {
    return path.parent_path() / fmt::format(".warpjudge-dataset-{}", std::random_device()());
}

}  // namespace

TableFile::TableFile(fs::path path, OrderedJson columns)
    : path_(std::move(path)),
      columns_(std::move(columns)),
      is_parquet_(path_.extension() == ".parquet"),
      lines_draft_(draft_beside(path_)),
      parquet_draft_(draft_beside(path_)) {
    if (!is_parquet_ && path_.extension() != ".jsonl")
        refuse(fmt::format("--out must end in .parquet or .jsonl, unlike '{}'.", path_.string()));
    std::error_code failure;
    if (fs::is_directory(path_, failure)) refuse(path_.string() + " is a folder.");
    if (is_parquet_ && !call_script("_parquet.is_available", Json::array()).get<bool>()) {
        refuse("Parquet needs pyarrow, which is not installed.",
               "Run pip install 'warpjudge[parquet]', or write a .jsonl file.");
    }
    fs::create_directories(fs::absolute(path_).parent_path(), failure);
    lines_.open(lines_draft_, std::ios::binary);
    if (!lines_) {
        refuse(fmt::format("Cannot write {}: {}.", path_.string(),
                           std::generic_category().message(errno)));
    }
}

TableFile::~TableFile() {
    std::error_code gone;
    fs::remove(lines_draft_, gone);
    fs::remove(parquet_draft_, gone);
}

void TableFile::add(const OrderedJson& row) {
    wait_readable({}, 0);  // for Ctrl-C
    lines_ << dump(row) << '\n';
    require_written();
    ++rows_;
}

void TableFile::publish() {
    lines_.close();
    require_written();
    if (is_parquet_) {
        try {
            // As text, since the order of the columns would not survive as Json.
            call_script(
                "_parquet.convert",
                Json::array({lines_draft_.string(), dump(columns_), parquet_draft_.string()}),
                conversion_patience_s);
        } catch (const ScriptFailed& error) {
            throw std::runtime_error(
                fmt::format("Cannot write {}: {}", path_.string(), error.what()));
        }
    }
    const fs::path& draft = is_parquet_ ? parquet_draft_ : lines_draft_;
    const Fd file(open(draft.c_str(), O_RDONLY | O_CLOEXEC));
    if (fsync(file.get()) != 0) throw_errno("write " + path_.string());
    fs::rename(draft, path_);
}

void TableFile::require_written() const {
    if (!lines_) throw_errno("write " + path_.string());
}

}  // namespace warpjudge::dataset
