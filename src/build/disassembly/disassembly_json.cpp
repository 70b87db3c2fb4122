#include "build/disassembly/disassembly.hpp"

namespace warpjudge {
namespace {

using Ordered = nlohmann::ordered_json;

Ordered widths_json(const CountsByWidth& counts) {
    Ordered object = Ordered::object();
    for (const auto& [bytes, count] : counts) object[std::to_string(bytes)] = count;
    return object;
}

Ordered mix_json(const InstructionMix& mix) {
    return {{"instructions", mix.instructions},
            {"by_class", mix.by_class},
            {"by_opcode", mix.by_opcode},
            {"global_loads_by_bytes", widths_json(mix.global_loads)},
            {"global_stores_by_bytes", widths_json(mix.global_stores)},
            {"local_loads", mix.local_loads},
            {"local_stores", mix.local_stores}};
}

Ordered kernel_code_json(const KernelCode& kernel) {
    return {{"name", kernel.name},
            {"symbol", kernel.symbol},
            {"architecture", kernel.architecture},
            {"extension", kernel.extension},
            {"resources", Ordered(Json(kernel.resources))},
            {"triton", Ordered(Json(kernel.triton))},
            {"mix", kernel.mix ? mix_json(*kernel.mix) : Ordered()},
            {"sass", kernel.sass},
            {"ptx", kernel.ptx}};
}

}  // namespace

Ordered disassembly_json(const Disassembly& disassembly) {
    Ordered json{{"kernels", Ordered::array()}, {"missing", Ordered::array()}};
    for (const KernelCode& kernel : disassembly.kernels)
        json["kernels"].push_back(kernel_code_json(kernel));
    for (const Missing& note : disassembly.missing)
        json["missing"].push_back({{"what", note.what}, {"fix", note.fix}});
    return json;
}

}  // namespace warpjudge
