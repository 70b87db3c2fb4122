#include "problem/formats/sol_definition.hpp"

#include <set>

#include "problem/formats/sol.hpp"
#include "problem/formats/sol_axes.hpp"
#include "problem/formats/sol_blobs.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_workload_file_bytes = size_t{16} << 20;
constexpr size_t most_definition_members = 1000;
constexpr size_t most_definition_workloads = 512;  // as for any problem

constexpr std::array<std::string_view, 3> axis_types{"const", "var", "expr"};
constexpr std::array<std::string_view, 4> input_types{"random", "scalar", "safetensors", "custom"};
constexpr std::array<std::string_view, 13> definition_dtypes{
    "float64",     "float32",          "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2",
    "float4_e2m1", "float4_e2m1fn_x2", "int64",   "int32",    "int16",         "int8",
    "bool"};

std::vector<Entry> few_members_of(const Entry& object) {
    if (object.json().size() > most_definition_members)
        object.fail(fmt::format("has more than {} members", most_definition_members));
    return object.members();
}

std::string optional_text(const Entry& entry) {
    return !entry || entry.is_empty_text() ? "" : entry.text();
}

/// Both projects let the type be left out where the other keys tell it.
std::string type_of_axis(const Entry& axis) {
    if (axis["type"]) return axis["type"].one_of(axis_types);
    if (axis["value"]) return "const";
    return axis["expression"] ? "expr" : "var";
}

OrderedJson read_tensors(const Entry& tensors, const Entry& axes) {
    OrderedJson all = OrderedJson::array();
    for (const Entry& tensor : few_members_of(tensors)) {
        OrderedJson shape = tensor["shape"] ? OrderedJson::array() : OrderedJson();
        for (const Entry& axis : tensor["shape"] ? tensor["shape"].items() : std::vector<Entry>()) {
            const std::optional<int> size = whole_number(axis.text());
            if (!size && !axes[axis.text()])
                axis.fail(fmt::format("is '{}', which is not in `axes`", shorten(axis.text(), 80)));
            shape.push_back(size ? OrderedJson(*size) : axis.json());
        }
        if (shape.size() > most_dimensions)
            tensor["shape"].fail(fmt::format("has more than {} dimensions", most_dimensions));
        all.push_back({{"name", tensor.key()},
                       {"dtype", tensor["dtype"].one_of(definition_dtypes)},
                       {"shape", shape},
                       {"description", optional_text(tensor["description"])}});
    }
    return all;
}

/// Every axis. As in SOL-ExecBench, a workload may override a constant or add a name.
AxisSizes sizes_in(const Entry& workload, const Entry& axes) {
    AxisSizes sizes;
    for (const Entry& axis : few_members_of(workload["axes"])) sizes[axis.key()] = axis.size();
    for (const Entry& axis : axes.members()) {
        const std::string type = type_of_axis(axis);
        if (type == "const") sizes.emplace(axis.key(), axis["value"].size());
        if (type == "var") sizes[axis.key()] = workload["axes"][axis.key()].size();
    }
    for (const Entry& axis : axes.members()) {
        if (type_of_axis(axis) != "expr") continue;
        try {
            sizes[axis.key()] = evaluate_axis(axis["expression"].text(), sizes);
        } catch (const std::invalid_argument& error) {
            axis["expression"].fail(fmt::format("{} (with {})", error.what(),
                                                shorten(dump(workload["axes"].json()), 200)));
        }
    }
    return sizes;
}

std::vector<int64_t> shape_at(const OrderedJson& tensor, const AxisSizes& sizes,
                              const Entry& workload) {
    std::vector<int64_t> shape;
    for (const OrderedJson& axis : tensor["shape"]) {
        shape.push_back(axis.is_string() ? sizes.at(axis.get<std::string>()) : axis.get<int64_t>());
        if (shape.back() < 0)
            workload["axes"].fail(fmt::format("makes the axis {} negative", dump(axis)));
    }
    return shape;
}

void check_tolerance(const Entry& tolerance) {
    if (!tolerance) return;
    for (const char* key : {"max_atol", "max_rtol", "required_matched_ratio", "max_error_cap"}) {
        if (tolerance[key]) tolerance[key].number();
    }
    if (const Entry allows = tolerance["allow_negative_inf"]) allows.flag();
}

class WorkloadReader {
  public:
    WorkloadReader(const Entry& definition, const OrderedJson& details, const fs::path& root)
        : definition_(definition), details_(details), blob_roots_{root} {
        if (const auto traces = environment_variable("FLASHINFER_TRACE_DIR"))
            blob_roots_.emplace_back(*traces);
    }

    /// A line is a workload, or a trace that holds one.
    void read(const fs::path& file) {
        size_t number = 0;
        for (const std::string& line : split(read_text(file, most_workload_file_bytes), '\n')) {
            const std::string place = fmt::format("{}:{}", file.string(), ++number);
            if (trim(line).empty()) continue;
            const OrderedJson json = parse_entries(line, place);
            const Entry entry(json, place);
            if (!entry["workload"]) {
                add(entry);
            } else if (entry["definition"].text() == definition_["name"].text()) {
                add(entry["workload"]);
            }
        }
    }

    const OrderedJson& all() const { return all_; }

  private:
    void add(const Entry& workload) {
        if (all_.size() == most_definition_workloads)
            workload.fail(fmt::format("is past the {} workloads that can be judged", all_.size()));
        const std::string& uuid = workload["uuid"].text();
        const size_t count = ++uuid_counts_[uuid];
        const AxisSizes sizes = sizes_in(workload, definition_["axes"]);
        check_tolerance(workload["tolerance"]);
        OrderedJson read{{"id", count > 1 ? fmt::format("{} #{}", uuid, count) : uuid},
                         {"given", workload.json()},
                         {"sizes", sizes},
                         {"blobs", OrderedJson::object()},
                         {"unusable", nullptr}};
        for (const OrderedJson& output : details_["outputs"]) shape_at(output, sizes, workload);
        for (const OrderedJson& tensor : details_["inputs"]) {
            const std::vector<int64_t> shape = shape_at(tensor, sizes, workload);
            const Entry input = workload["inputs"][tensor["name"]];
            if (!input && tensor["shape"].is_null()) refuse_unknown_input(workload["inputs"]);
            if (!input || checked_type_of(input) != "safetensors") continue;
            try {
                read["blobs"][input.key()] = find_blob(input, blob_roots_, tensor["dtype"], shape);
            } catch (const std::runtime_error& error) {
                // The workloads whose blobs have been fetched can still be judged.
                if (read["unusable"].is_null()) read["unusable"] = std::string(error.what()) + ".";
            }
        }
        all_.push_back(std::move(read));
    }

    /// Real workloads list inputs that their definition has dropped. But beside a scalar that has
    /// no value, an unknown name is a misspelling.
    void refuse_unknown_input(const Entry& inputs) const {
        if (!inputs) return;
        for (const Entry& input : inputs.members()) {
            if (!definition_["inputs"][input.key()]) input.fail("is no input of the definition");
        }
    }

    std::string checked_type_of(const Entry& input) const {
        const std::string& type = input["type"].one_of(input_types);
        const OrderedJson& value = input["value"].json();
        if (type == "scalar" && !value.is_number() && !value.is_boolean())
            input["value"].fail("must be a number, true or false");
        if (type == "custom" && !definition_["custom_inputs_entrypoint"])
            input["type"].fail("is custom, and the definition has no `custom_inputs_entrypoint`");
        return type;
    }

    const Entry& definition_;
    const OrderedJson& details_;
    std::vector<fs::path> blob_roots_;
    std::map<std::string, size_t> uuid_counts_;
    OrderedJson all_ = OrderedJson::array();
};

/// Those named after the definition, as is the custom. If there are none, any may hold its lines.
std::set<fs::path> workload_files_in(const fs::path& folder, const std::string& name) {
    std::set<fs::path> all;
    std::set<fs::path> named;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, absent)) {
        if (entry.path().extension() != ".jsonl" || !entry.is_regular_file()) continue;
        (entry.path().stem() == name ? named : all).insert(entry.path());
    }
    return named.empty() ? all : named;
}

}  // namespace

std::optional<fs::path> trace_set_around(const fs::path& file) {
    for (fs::path above = fs::absolute(file).lexically_normal(); above.has_relative_path();
         above = above.parent_path()) {
        if (above.filename() == "definitions") return above.parent_path();
    }
    return std::nullopt;
}

Bundle read_definition(const Entry& definition, const std::optional<fs::path>& file) {
    const Entry axes = definition["axes"];
    for (const Entry& axis : few_members_of(axes)) type_of_axis(axis);
    OrderedJson details{{"name", definition["name"].text()},
                        {"op_type", optional_text(definition["op_type"])},
                        {"custom_inputs", optional_text(definition["custom_inputs_entrypoint"])},
                        {"inputs", read_tensors(definition["inputs"], axes)},
                        {"outputs", read_tensors(definition["outputs"], axes)}};
    if (details["outputs"].empty()) definition["outputs"].fail("is empty");
    const std::string& reference = definition["reference"].text();
    if (!file) definition.fail("came as text, and so without its workloads. Give its path");

    const fs::path beside = file->parent_path() / "workload.jsonl";
    const std::optional<fs::path> trace_set =
        fs::exists(beside) ? std::nullopt : trace_set_around(*file);
    const fs::path source = trace_set ? *trace_set / "workloads" : beside;
    WorkloadReader workloads(definition, details, fs::absolute(source).parent_path());
    if (trace_set) {
        for (const fs::path& one : workload_files_in(source, details["name"])) workloads.read(one);
    } else if (fs::is_regular_file(beside)) {
        workloads.read(beside);
    }
    if (workloads.all().empty()) definition.fail("has no workloads in " + source.string());

    details["draws_by_name"] = !trace_set;
    details["workloads"] = workloads.all();
    return {std::string(definition_format),
            {{"reference.py", reference}},
            statement_of(definition, workloads.all()),
            details};
}

}  // namespace warpjudge
