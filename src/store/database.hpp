#pragma once

// As much of SQLite as the job store needs, with exceptions in place of its result codes.

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;

namespace warpjudge {

struct DatabaseError : std::runtime_error {
    DatabaseError(const std::string& message, bool is_locked)
        : std::runtime_error(message), is_locked(is_locked) {}

    bool is_locked;  ///< by another process
};

/// For one thread at a time.
class Database {
  public:
    using Parameter = std::variant<std::nullptr_t, int64_t, double, std::string_view>;

    struct Row {
        std::vector<std::variant<std::nullptr_t, int64_t, double, std::string>> columns;

        bool is_null(size_t column) const { return columns.at(column).index() == 0; }
        int64_t whole(size_t column) const { return std::get<int64_t>(columns.at(column)); }
        double real(size_t column) const { return std::get<double>(columns.at(column)); }
        const std::string& text(size_t column) const {
            return std::get<std::string>(columns.at(column));
        }
    };

    /// With an empty path, it is a temporary file that nobody else can open.
    explicit Database(const std::string& path);

    /// Runs any number of statements that have no parameters.
    void run_script(const std::string& sql);

    std::vector<Row> run(std::string_view sql, const std::vector<Parameter>& parameters = {});

    /// All that `work` changes is kept, or nothing if it throws.
    void transact(const std::function<void()>& work);

  private:
    void require_success(int code) const;

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace warpjudge
