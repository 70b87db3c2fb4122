#pragma once

#include <fstream>

#include "base/files.hpp"
#include "base/json.hpp"

namespace warpjudge::dataset {

/// Of the rows of both kinds, in their `format`.
constexpr int row_format = 1;

/// Rows on their way into a Parquet or JSON-lines file, whose extension says which. It holds none
/// in memory, and leaves an earlier file as it is until `publish`.
class TableFile {
  public:
    /// `columns` has a row's form, with "string", "int64", "float64" or "json" for each value, and
    /// a list of one for a list. Throws Rejection if such a file cannot be written there.
    TableFile(fs::path path, OrderedJson columns);
    TableFile(const TableFile&) = delete;
    TableFile& operator=(const TableFile&) = delete;
    ~TableFile();

    void add(const OrderedJson& row);
    size_t rows() const { return rows_; }
    void publish();

  private:
    void require_written() const;

    fs::path path_;
    OrderedJson columns_;
    bool is_parquet_;
    fs::path lines_draft_;
    fs::path parquet_draft_;
    std::ofstream lines_;
    size_t rows_ = 0;
};

}  // namespace warpjudge::dataset
