#include "worker/device/packed_values.hpp"

#include <random>

namespace warpjudge {

const Values& PackedValues::open(Device& device, const Parcel& parcel) {
    if (!memory_.data || parcel.memory_id != memory_id_ ||
        parcel.size_bytes != memory_.size_bytes) {
        *this = {};
        memory_ = device.map(parcel.memory, parcel.size_bytes);
        memory_id_ = parcel.memory_id;
    }
    values_ = parcel.values;
    for (Node& node : values_) {
        if (node.kind == Kind::tensor) node.data = memory_.data.get() + node.offset_bytes;
    }
    return values_;
}

void PackedValues::assign_in(Device& home, Device& device, Values values) {
    pack(home, device, std::move(values), 1);
    device.synchronize();
}

void PackedValues::pack(Device& home, Device& device, Values values, size_t count) {
    // The oracle opens several senders' parcels, so each counts from a start of its own.
    static uint64_t allocations = uint64_t{std::random_device()()} << 32;
    size_t total_bytes = 0;
    for (Node& node : values) {
        if (node.kind != Kind::tensor) continue;
        node.offset_bytes = total_bytes;
        total_bytes += (node.layout.span_bytes() + parcel_alignment_bytes - 1) /
                       parcel_alignment_bytes * parcel_alignment_bytes;
    }
    if (!memory_.data || memory_.size_bytes < first_byte_ + count * total_bytes) {
        *this = {};  // before the next is allocated
        memory_ = home.allocate(count * total_bytes);
        memory_id_ = ++allocations;
    }
    for (Node& node : values) {
        if (node.kind != Kind::tensor) continue;
        node.offset_bytes += first_byte_;
        std::byte* place = memory_.data.get() + node.offset_bytes;
        device.copy(place, node.data, node.layout.span_bytes());
        node.data = place;
    }
    end_byte_ = first_byte_ + total_bytes;
    values_ = std::move(values);
}

PackedValues PackedValues::successor() const {
    PackedValues next;
    next.memory_ = memory_;
    next.memory_id_ = memory_id_;
    next.first_byte_ = end_byte_;
    return next;
}

}  // namespace warpjudge
