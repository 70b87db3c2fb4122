#include "worker/roles/held_outputs.hpp"

#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_held_bytes = large_call_bytes;

}  // namespace

void HeldOutputs::make_room_for(const LiveValues& output) {
    while (!held_.empty() &&
           bytes_kept_beside(output) + tensor_bytes(output.values) > most_held_bytes)
        release_oldest();
}

/// A small view keeps all of a large tensor. But if the new output lies there too, that is a buffer
/// of the model's, which stays anyway and is just what must be watched.
size_t HeldOutputs::bytes_kept_beside(const LiveValues& output) const {
    size_t bytes = 0;
    for (const Held& held : held_) {
        size_t storage_bytes = 0;
        for (const auto& storage : held.storages) {
            const auto lies_there = [&](const Node& node) {
                return reinterpret_cast<uintptr_t>(node.data) - storage.first < storage.second;
            };
            if (std::ranges::none_of(output.values, lies_there)) storage_bytes += storage.second;
        }
        bytes += std::max(storage_bytes, tensor_bytes(held.output.values));
    }
    return bytes;
}

void HeldOutputs::hold(const LiveValues& output, Storages storages) {
    Held& held = held_.emplace_back(Held{output, std::move(storages), {}});
    for (const Node& node : output.values) held.digests.push_back(digest_of(device_, node));
}

void HeldOutputs::release_all() {
    while (!held_.empty()) release_oldest();
}

void HeldOutputs::release_oldest() {
    if (!changed_in_released_) changed_in_released_ = changed_in(held_.front());
    held_.pop_front();
}

std::optional<std::string> HeldOutputs::changed_in(const Held& held) const {
    for (size_t i = 0; i < held.digests.size(); ++i) {
        const Node& node = held.output.values[i];
        if (digest_of(device_, node) != held.digests[i]) return node.path;
    }
    return std::nullopt;
}

Overwritten HeldOutputs::find_overwritten() const {
    device_.synchronize();
    // The newest first: if that one is still being written, so were the others.
    for (auto held = held_.rbegin(); held != held_.rend(); ++held) {
        if (auto path = changed_in(*held)) return {std::move(path), held == held_.rbegin()};
    }
    return {changed_in_released_, false};
}

}  // namespace warpjudge
