#pragma once

#include "protocol/values.hpp"
#include "worker/device/device.hpp"

namespace warpjudge {

/// Values whose tensors lie in shared memory: a parcel, as a worker sees it. Memory is used again
/// wherever it can be, since allocating or mapping it waits for every context that the GPU's driver
/// is making.
class PackedValues {
  public:
    PackedValues() = default;
    PackedValues(Device& device, const Parcel& parcel) { open(device, parcel); }

    /// Maps a parcel that another worker packed, unless its memory is that of the one before. All
    /// must come from the same worker.
    const Values& open(Device& device, const Parcel& parcel);

    /// Copies the tensors in as they are now, into the same memory as before if it is large enough.
    void assign(Device& device, Values values) { assign_in(device, device, std::move(values)); }

    /// The same, from the memory of `device` into that of `home`.
    void assign_in(Device& home, Device& device, Values values);

    /// As `assign`, without waiting for the copies. New memory has room for `count` such values.
    void start_assigning(Device& device, Values values, size_t count = 1) {
        pack(device, device, std::move(values), count);
    }

    /// Has no values, and takes them into the rest of this one's memory.
    PackedValues successor() const;

    const Values& values() const { return values_; }
    size_t size_bytes() const { return memory_.size_bytes; }
    Parcel parcel() const { return {values_, memory_.size_bytes, memory_.fd, memory_id_}; }

  private:
    void pack(Device& home, Device& device, Values values, size_t count);

    Values values_;
    SharedMemory memory_;
    uint64_t memory_id_ = 0;
    size_t first_byte_ = 0;
    size_t end_byte_ = 0;
};

}  // namespace warpjudge
