#include "base/turn.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "base/wait.hpp"

// The file stays empty. Ticket n is a lock on byte n, and one that wants to be alone also locks
// byte `alone_offset` + n. They are read locks, which any user who can open the file may take, and
// belong to the open file, so that threads of one process see each other's.

namespace warpjudge {
namespace {

constexpr int64_t alone_offset = int64_t{1} << 60;
constexpr double queue_poll_s = 0.001;

struct flock byte_range(short type, int64_t first, int64_t end) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = first;
    range.l_len = end - first;
    return range;
}

void mark_byte(const Fd& file, int64_t byte) {
    struct flock range = byte_range(F_RDLCK, byte, byte + 1);
    if (fcntl(file.get(), F_OFD_SETLK, &range) != 0) throw_errno("join a queue");
}

/// Any one byte from `first` up to `end` that another holder has marked.
std::optional<int64_t> find_marked_byte(const Fd& file, int64_t first, int64_t end) {
    if (first == end) return std::nullopt;
    struct flock range = byte_range(F_WRLCK, first, end);
    if (fcntl(file.get(), F_OFD_GETLK, &range) != 0) throw_errno("look at a queue");
    if (range.l_type == F_UNLCK) return std::nullopt;
    return std::max<int64_t>(range.l_start, first);
}

}  // namespace

Turn::Turn(const fs::path& queue, Kind kind) : file_(open_lock_file(queue)), kind_(kind) {
    // Tickets are drawn one at a time.
    while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) throw_errno("lock " + queue.string());
        wait_readable({}, queue_poll_s);
    }
    while (const auto taken = find_marked_byte(file_, ticket_, alone_offset)) ticket_ = *taken + 1;
    mark_byte(file_, ticket_);
    if (kind == Kind::alone) mark_byte(file_, alone_offset + ticket_);
    flock(file_.get(), LOCK_UN);
}

bool Turn::has_come() const {
    const int64_t rivals = kind_ == Kind::alone ? 0 : alone_offset;
    return !find_marked_byte(file_, rivals, rivals + ticket_);
}

void Turn::await() const {
    while (!has_come()) wait_readable({}, queue_poll_s);
}

}  // namespace warpjudge
