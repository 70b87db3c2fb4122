#include "store/database.hpp"

#include <sqlite3.h>

namespace warpjudge {
namespace {

// A process that was just killed holds its lock a moment longer.
constexpr int lock_patience_ms = 2000;

int bind_parameter(sqlite3_stmt* statement, int index, const Database::Parameter& value) {
    if (const auto* whole = std::get_if<int64_t>(&value))
        return sqlite3_bind_int64(statement, index, *whole);
    if (const auto* real = std::get_if<double>(&value))
        return sqlite3_bind_double(statement, index, *real);
    if (const auto* text = std::get_if<std::string_view>(&value)) {
        return sqlite3_bind_text64(statement, index, text->empty() ? "" : text->data(),
                                   text->size(), SQLITE_STATIC, SQLITE_UTF8);
    }
    return sqlite3_bind_null(statement, index);
}

Database::Row current_row(sqlite3_stmt* statement) {
    Database::Row row;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
        auto& value = row.columns.emplace_back();
        const int type = sqlite3_column_type(statement, column);
        if (type == SQLITE_INTEGER) value = int64_t{sqlite3_column_int64(statement, column)};
        if (type == SQLITE_FLOAT) value = sqlite3_column_double(statement, column);
        if (type == SQLITE_TEXT) {
            const unsigned char* text = sqlite3_column_text(statement, column);
            value = std::string(text, text + sqlite3_column_bytes(statement, column));
        }
    }
    return row;
}

}  // namespace

Database::Database(const std::string& path) : connection_(nullptr, sqlite3_close) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open(path.c_str(), &opened);
    connection_.reset(opened);
    require_success(code);
    sqlite3_busy_timeout(opened, lock_patience_ms);
}

void Database::run_script(const std::string& sql) {
    require_success(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::vector<Database::Row> Database::run(std::string_view sql,
                                         const std::vector<Parameter>& parameters) {
    sqlite3_stmt* statement = nullptr;
    require_success(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                                       &statement, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    int index = 0;
    for (const Parameter& value : parameters)
        require_success(bind_parameter(statement, ++index, value));
    std::vector<Row> rows;
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(current_row(statement));
    require_success(code);
    return rows;
}

void Database::transact(const std::function<void()>& work) {
    run_script("BEGIN IMMEDIATE");
    try {
        work();
        run_script("COMMIT");
    } catch (...) {
        // This fails, and does no harm, after those errors on which SQLite rolls back by itself.
        sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

void Database::require_success(int code) const {
    if (code == SQLITE_OK || code == SQLITE_DONE) return;
    throw DatabaseError(sqlite3_errmsg(connection_.get()), code == SQLITE_BUSY);
}

}  // namespace warpjudge
