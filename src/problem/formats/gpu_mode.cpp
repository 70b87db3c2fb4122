#include "problem/formats/gpu_mode.hpp"

#include <fmt/format.h>
#include <utf8.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_task_file_bytes = size_t{512} << 10;
constexpr size_t most_task_files = 32;
constexpr size_t most_task_cases = 256;
// YAML's aliases let a small file stand for a huge one.
constexpr size_t most_case_items = 64;
constexpr size_t most_case_word_bytes = 200;

// Tasks share a utils.py with their family, or with another family beside it.
constexpr int most_folders_above_task = 2;

constexpr std::string_view task_reference = "reference.py";

bool lies_within(const fs::path& file, const fs::path& folder) {
    return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path project_of_task(fs::path folder) {
    for (int step = 0; step < most_folders_above_task; ++step) {
        std::error_code ignored;
        if (fs::exists(folder / ".git", ignored) || !folder.parent_path().has_relative_path())
            break;
        folder = folder.parent_path();
    }
    return folder;
}

bool is_module_file(std::string_view name) {
    const auto is_of_a_word = [](unsigned char one) {
        return std::isalnum(one) != 0 || one == '_';
    };
    return name.size() > 3 && name.ends_with(".py") &&
           std::ranges::all_of(name.substr(0, name.size() - 3), is_of_a_word);
}

class GpuModeTask {
  public:
    explicit GpuModeTask(fs::path path) : path_(std::move(path)), root_(parsed()) {}

    Bundle bundle() const {
        refuse_what_cannot_run();
        Bundle bundle{"gpu_mode", files(), "", {{"cases", cases()}}};
        bundle.statement = statement_of(bundle);
        return bundle;
    }

  private:
    [[noreturn]] void fail(const std::string& field, const std::string& cause,
                           const Code& code = codes::invalid_problem) const {
        throw Rejection{
            {code, printable(fmt::format("{}: {} {}.", path_.string(), field, cause)),
             "A GPU MODE task is in Python, for one GPU. Its reference.py defines generate_input, "
             "ref_kernel and check_implementation."}};
    }

    std::string text_of(const fs::path& file, const std::string& field) const {
        std::string text;
        try {
            if (!fs::is_regular_file(file)) fail(field, "is not a file");
            text = read_file(file, most_task_file_bytes + 1);
        } catch (const std::system_error& error) {
            fail(field, "cannot be read: " + error.code().message());
        }
        if (text.size() > most_task_file_bytes) fail(field, "is larger than 512 KiB");
        if (!utf8::is_valid(text) || text.find('\0') != std::string::npos)
            fail(field, "is not UTF-8 text");
        return replace_all(replace_all(without_byte_order_mark(text), "\r\n", "\n"), "\r", "\n");
    }

    YAML::Node parsed() const {
        try {
            const YAML::Node root = YAML::Load(text_of(path_, "it"));
            if (!root.IsMap()) fail("it", "must be a mapping, with files, lang and tests");
            return root;
        } catch (const YAML::Exception& error) {
            fail(fmt::format("line {}", error.mark.line + 1), "is not valid YAML: " + error.msg);
        }
    }

    std::string word(const YAML::Node& node, const std::string& field) const {
        if (!node) fail(field, "is missing");
        if (!node.IsScalar()) fail(field, "must be text");
        if (!utf8::is_valid(node.Scalar())) fail(field, "is not UTF-8 text");
        return node.Scalar();
    }

    YAML::Node list(const std::string& field, size_t most) const {
        const YAML::Node node = root_[field];
        if (!node || node.IsNull()) return YAML::Node(YAML::NodeType::Sequence);
        if (!node.IsSequence()) fail(field, "must be a list");
        if (node.size() > most) fail(field, fmt::format("has more than {} entries", most));
        return node;
    }

    void refuse_what_cannot_run() const {
        if (const std::string lang = word(root_["lang"], "lang"); lang != "py") {
            fail("lang", fmt::format("is \"{}\", and only \"py\" can be judged", shorten(lang, 40)),
                 codes::unsupported_problem);
        }
        const YAML::Node multi_gpu = root_["multi_gpu"];
        bool is_set = false;
        if (multi_gpu && !YAML::convert<bool>::decode(multi_gpu, is_set))
            fail("multi_gpu", "must be true or false");
        if (is_set)
            fail("multi_gpu", "is set, and a verdict has one GPU", codes::unsupported_problem);
    }

    std::string source_text(const std::string& source, const std::string& field) const {
        const std::string named = fmt::format("{} ({})", field, shorten(source, 100));
        const fs::path folder = fs::canonical(fs::absolute(path_).parent_path());
        const fs::path project = project_of_task(folder);
        std::error_code error;
        const fs::path file = fs::weakly_canonical(folder / source, error);
        if (error) fail(named, "cannot be read: " + error.message());
        if (!lies_within(file, project)) fail(named, "lies outside " + project.string());
        if (file.extension() != ".py") fail(named, "is not a Python file");
        return text_of(file, named);
    }

    /// The reference comes first. The submission and GPU MODE's own harness are left out.
    std::vector<Bundle::File> files() const {
        const YAML::Node config = root_["config"];
        const std::string harness =
            config && config.IsMap() && config["main"] ? word(config["main"], "config.main") : "";
        std::vector<Bundle::File> files;
        size_t index = 0;
        for (const YAML::Node& entry : list("files", most_task_files)) {
            const std::string field = fmt::format("files[{}]", index++);
            if (!entry.IsMap()) fail(field, "must have a name and a source");
            const std::string name = word(entry["name"], field + ".name");
            const std::string source = word(entry["source"], field + ".source");
            if (source == "@SUBMISSION@" || name == harness) continue;
            if (!is_module_file(name)) {
                fail(field + ".name", "is not that of a Python module, such as utils.py",
                     codes::unsupported_problem);
            }
            if (std::ranges::count(files, name, &Bundle::File::path) > 0)
                fail(field + ".name", "repeats " + name);
            files.insert(name == task_reference ? files.begin() : files.end(),
                         {name, source_text(source, field + ".source")});
        }
        if (files.empty() || files.front().path != task_reference)
            fail("files", "has no reference.py", codes::unsupported_problem);
        return files;
    }

    OrderedJson scalar(const YAML::Node& node, const std::string& field) const {
        if (!node.IsScalar()) fail(field, "must be a number, a word or a list of those");
        std::string text = word(node, field);
        if (text.size() > most_case_word_bytes) fail(field, "is longer than 200 bytes");
        // GPU MODE passes cases on as text, so a number in quotes is a number too.
        const std::string_view digits =
            std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
        if (const auto whole = parse_number<int64_t>(digits)) return *whole;
        if (const auto real = parse_number<double>(digits); real && std::isfinite(*real))
            return *real;
        if (const std::string lower = lower_case(text); lower == "true" || lower == "false")
            return lower == "true";
        return text;
    }

    OrderedJson keywords_of(const YAML::Node& one, const std::string& field) const {
        if (!one.IsMap() || one.size() > most_case_items)
            fail(field, "must be a mapping of at most 64 arguments of generate_input");
        OrderedJson keywords = OrderedJson::object();
        for (const auto& entry : one) {
            const std::string key = word(entry.first, "a key of " + field);
            if (key.size() > most_case_word_bytes) fail(field, "has a key longer than 200 bytes");
            const std::string inner = fmt::format("{}.{}", field, key);
            if (!entry.second.IsSequence()) {
                keywords[key] = scalar(entry.second, inner);
                continue;
            }
            if (entry.second.size() > most_case_items) fail(inner, "has more than 64 entries");
            keywords[key] = OrderedJson::array();
            for (const YAML::Node& item : entry.second)
                keywords[key].push_back(scalar(item, inner));
        }
        if (dump(keywords).size() > most_task_file_bytes / most_task_cases)
            fail(field, "is larger than 2 KiB");
        return keywords;
    }

    /// Seeds are drawn anew, so cases that differ only in theirs are one.
    OrderedJson cases() const {
        OrderedJson cases = OrderedJson::array();
        const bool has_benchmarks = list("benchmarks", most_task_cases).size() > 0;
        for (const std::string field : {"tests", "benchmarks"}) {
            size_t index = 0;
            for (const YAML::Node& one : list(field, most_task_cases)) {
                OrderedJson axes = keywords_of(one, fmt::format("{}[{}]", field, index++));
                const bool is_seeded = axes.erase("seed") > 0;
                const auto same = std::find_if(cases.begin(), cases.end(), [&](const auto& known) {
                    return Json(known.at("axes")) == Json(axes);
                });
                (same != cases.end() ? *same : cases.emplace_back()) = {
                    {"axes", axes},
                    {"is_seeded", is_seeded},
                    {"is_timed", field == "benchmarks" || !has_benchmarks}};
            }
        }
        if (cases.empty()) fail("tests", "and benchmarks are both empty");
        return cases;
    }

    std::string statement_of(const Bundle& bundle) const {
        const YAML::Node description = root_["description"];
        std::string text =
            description && !description.IsNull() ? trim(word(description, "description")) : "";
        add_paragraph(
            text,
            "Write one Python file that defines `custom_kernel(data)`. It takes what "
            "`generate_input` returns, and must return what `ref_kernel` does. "
            "`check_implementation` must accept that too. The file may import the modules "
            "below, but must not call the reference.");
        for (const Bundle::File& file : bundle.files) {
            if (file.path != task_reference && file.path != "task.py") continue;
            add_paragraph(text, fmt::format("{}:\n```python\n{}\n```", file.path, trim(file.text)));
        }
        std::string listed = "The arguments of `generate_input`, apart from any seed:";
        for (const OrderedJson& one : bundle.details.at("cases")) {
            listed += fmt::format("\n- {}{}", dump(one.at("axes")),
                                  one.at("is_timed").get<bool>() ? ", timed" : "");
        }
        add_paragraph(text, listed);
        return text;
    }

    fs::path path_;
    YAML::Node root_;
};

}  // namespace

std::optional<Bundle> read_gpu_mode_path(const fs::path& path) {
    const bool is_yaml = path.extension() == ".yml" || path.extension() == ".yaml";
    const fs::path file = is_yaml ? path : path / "task.yml";
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored)) return std::nullopt;
    return GpuModeTask(file).bundle();
}

}  // namespace warpjudge
