#include "sweep/problem_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "base/field.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "imports/python_json.hpp"
#include "problem/problem_paths.hpp"
#include "sandbox/python.hpp"
#include "sweep/plan.hpp"

namespace warpjudge::sweep {
namespace {

constexpr size_t most_table_bytes = size_t{1} << 30;
constexpr size_t most_first_line_bytes = size_t{4} << 20;
constexpr size_t table_hash_digits = 16;
constexpr const char* table_advice =
    "Each row needs a problem's source in `code`. It may have `name`, `level` and `problem_id`.";

[[noreturn]] void refuse_table(const std::string& place, const std::string& cause) {
    throw Rejection{
        {codes::unreadable_file, printable(fmt::format("{}: {}.", place, cause)), table_advice}};
}

bool is_file_of_kind(const fs::path& path, std::initializer_list<std::string_view> extensions) {
    return std::ranges::count(extensions, lower_case(path.extension().string())) > 0 &&
           fs::is_regular_file(path);
}

bool is_table(const fs::path& path) {
    if (!is_file_of_kind(path, {".json"}))
        return is_file_of_kind(path, {".parquet", ".jsonl", ".ndjson"});
    // Hugging Face's `to_json` writes lines, and a definition has no `code`.
    std::string first_line(most_first_line_bytes, '\0');
    first_line.resize(std::ifstream(path).get(first_line.data(), std::ssize(first_line)).gcount());
    try {
        return parse_python_json(without_byte_order_mark(first_line)).contains("code");
    } catch (const std::runtime_error&) {
        return false;
    }
}

/// A folder that also has problems in files stands for those.
std::vector<fs::path> tables_at(const fs::path& path) {
    if (is_table(path)) return {path};
    if (is_file_of_kind(path, {".csv", ".tsv", ".arrow", ".feather", ".xlsx", ".gz", ".zip"}))
        refuse_table(path, "a table must be a .parquet or a .jsonl file");
    std::vector<fs::path> tables;
    for (const fs::path& folder : {path, path / "data"}) {
        if (!fs::is_directory(folder)) continue;
        for (const fs::path& file : fs::directory_iterator(folder)) {
            if (file.filename().string().starts_with("level_") && is_table(file))
                tables.push_back(file);
        }
    }
    if (tables.empty() || is_problem_folder(path) || !bundled_problems_in(path).empty()) return {};
    for (const fs::path& file : fs::recursive_directory_iterator(path)) {
        if (file.extension() == ".py" && mentions_get_inputs(file)) return {};
    }
    std::ranges::sort(tables);
    return tables;
}

/// Other tools write whole numbers as 3.0 or "3" too.
std::optional<int> number_in_row(Field field) {
    if (!field) return std::nullopt;
    std::string text = field.json().is_string() ? field.text() : dump(field.json());
    if (text.ends_with(".0")) text.resize(text.size() - 2);
    if (const std::optional<int> number = whole_number(text)) return number;
    throw std::runtime_error(
        fmt::format("`{}` must be a whole number, not {}", field.name(), shorten(text, 40)));
}

class TableProblems {
  public:
    void add_table(const fs::path& table) {
        if (fs::file_size(table) > most_table_bytes) refuse_table(table, "it is larger than 1 GiB");
        const size_t count_before = count_;
        if (lower_case(table.extension().string()) == ".parquet") {
            add_parquet(table);
        } else {
            add_json_lines(table);
        }
        if (count_ == count_before) refuse_table(table, "it has no rows");
    }

    /// The folder goes by its contents, so processes may share it, and a run may be resumed.
    fs::path unpack() const {
        std::string listing;
        for (const auto& [name, code] : files_) listing += name.string() + sha256_hex(code);
        fs::path folder =
            cache_folder() / "problems" / sha256_hex(listing).substr(0, table_hash_digits);
        const ScratchFolder scratch(cache_folder() / "scratch");
        const fs::path draft = scratch.path() / "problem.py";
        for (const auto& [name, code] : files_) {
            const fs::path file = folder / name;
            if (read_left_file(file, code.size() + 1) == code) continue;
            fs::create_directories(file.parent_path());
            write_file(draft, code);
            fs::rename(draft, file);
        }
        return folder;
    }

  private:
    void add_parquet(const fs::path& table) {
        const Json columns = Json::array({"code", "name", "level", "problem_id"});
        Json rows;
        try {
            rows = call_script("_parquet.read_rows", Json::array({table.string(), columns}));
        } catch (const ScriptFailed& error) {
            throw Rejection{{codes::unreadable_file,
                             fmt::format("Cannot read {}: {}", table.string(), error.what()),
                             table_advice}};
        }
        for (size_t i = 0; i < rows.size(); ++i)
            add_row(OrderedJson(rows[i]), fmt::format("{}, row {}", table.string(), i + 1));
    }

    void add_json_lines(const fs::path& table) {
        size_t number = 0;
        for (std::string_view line : split(read_file(table), '\n')) {
            const std::string place = fmt::format("{}, line {}", table.string(), ++number);
            line = without_byte_order_mark(line);
            if (trim(line).empty()) continue;
            try {
                add_row(parse_python_json(line), place);
            } catch (const std::runtime_error& error) {
                refuse_table(place, error.what());
            }
        }
    }

    void add_row(const OrderedJson& json, const std::string& place) try {
        const Field row(json, "the row");
        if (trim(row["code"].text()).empty()) throw std::runtime_error("it has no `code`");
        const std::optional<int> level = number_in_row(row["level"]);
        std::string name = row["name"].text();
        if (name.ends_with(".py")) name.resize(name.size() - 3);
        const std::optional<int> id_in_name = whole_number(name.substr(0, name.find('_')));
        ++count_;
        const std::optional<int> given_id = number_in_row(row["problem_id"]);
        int id = given_id.value_or(id_in_name.value_or(static_cast<int>(count_)));
        // The number in a name such as "2_layer_mlp" is no id, and may be another row's place.
        for (int next = static_cast<int>(count_); !given_id && places_.contains({level, id});)
            id = next++;
        if (const auto [first, is_new] = places_.try_emplace({level, id}, place); !is_new)
            throw std::runtime_error("it has the level and the id of " + first->second);

        if (name.empty()) name = "problem";
        if (id_in_name != id || !contains(name, "_")) name = fmt::format("{}_{}", id, name);
        const fs::path folder = level ? fmt::format("level{}", *level) : "";
        files_[folder / (folder_name_for(name) + ".py")] = row["code"].text();
    } catch (const std::runtime_error& error) {
        refuse_table(place, error.what());
    }

    size_t count_ = 0;
    std::map<std::pair<std::optional<int>, int>, std::string> places_;  ///< by level and id
    std::map<fs::path, std::string> files_;
};

}  // namespace

fs::path with_tables_unpacked(const fs::path& path) {
    TableProblems problems;
    try {
        const std::vector<fs::path> tables = tables_at(path);
        if (tables.empty()) return path;
        for (const fs::path& table : tables) problems.add_table(table);
    } catch (const std::system_error& error) {
        throw Rejection{{codes::unreadable_file, fmt::format("Cannot read {}: {}.", path.string(),
                                                             error.code().message())}};
    }
    return problems.unpack();
}

}  // namespace warpjudge::sweep
