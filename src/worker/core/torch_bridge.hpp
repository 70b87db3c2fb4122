#pragma once

#include "worker/core/device.hpp"
#include "worker/core/python.hpp"
#include "worker/values.hpp"

namespace warpjudge {

/// Values that point into live PyTorch tensors.
struct LiveValues {
    Values values;
    std::vector<python::Object> owners;
};

/// Converts between Python objects and Values. It looks up PyTorch's functions when it is made,
/// before a candidate can replace them.
class TorchBridge {
  public:
    explicit TorchBridge(Device& device);

    /// Walks the object without copying. Whatever is not a plain tensor on the device, a tuple, a
    /// list, a dict or a scalar becomes a foreign node.
    LiveValues describe(const python::Object& root) const;

    /// New objects, with new tensors from PyTorch's allocator. See Call for `salt`.
    python::Object materialize(const Values& values, uint64_t salt) const;

  private:
    void add(const python::Object& object, Node node, int depth, LiveValues& live) const;
    void add_children(const python::Object& container, Node node, int depth,
                      LiveValues& live) const;
    void describe_tensor(const python::Object& tensor, Node& node, LiveValues& live) const;
    python::Object materialize_next(Values::const_iterator& next, uint64_t salt) const;
    python::Object materialize_tensor(const Node& node, uint64_t salt) const;

    Device& device_;
    python::Object tensor_type_;
    python::Object parameter_type_;
    python::Object resolve_conj_;
    python::Object resolve_neg_;
    python::Object to_dlpack_;
    python::Object allocate_;
};

}  // namespace warpjudge
