#pragma once

#include <string>
#include <utility>

namespace warpjudge {

/// Throws std::system_error for errno; `action` completes "cannot ...".
[[noreturn]] void throw_errno(const std::string& action);

/// Owns a file descriptor.
class Fd {
  public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd& operator=(Fd other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd();

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

  private:
    int fd_ = -1;
};

/// The two ends of a connection: `near` stays here, `far` goes to another process.
struct FdPair {
    Fd near;
    Fd far;
};

FdPair make_socket_pair();

/// A pipe that is read, without blocking, at `near`.
FdPair make_output_pipe();

/// Raises the process's limit on open descriptors to `count`, or as near as it may.
void allow_descriptors(size_t count);

}  // namespace warpjudge
