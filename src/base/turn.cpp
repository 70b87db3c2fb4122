#include "base/turn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/wait.hpp"

// The file stays empty. Ticket n is a lock on byte n, and one that wants to be alone also locks
// byte `alone_offset` + n. A third lock has the holder's process id as its length, and a fourth its
// portion. They are read locks, which any user who can open the file may take, and belong to the
// open file, so that threads of one process see each other's.

namespace warpjudge {
namespace {

constexpr int64_t alone_offset = int64_t{1} << 60;
constexpr double queue_poll_s = 0.001;
constexpr double portion_poll_s = 0.01;  // it looks at every ticket ahead
// Many who look often would take the cores from the one whose calls are being timed.
constexpr double poll_share_of_wait = 0.1;
constexpr double longest_poll_s = 0.05;
constexpr int number_bits = 23;
constexpr int64_t whole_units = 4096;

int64_t pid_offset(int64_t ticket) {
    return 2 * alone_offset + (ticket << number_bits);
}

int64_t portion_offset(int64_t ticket) {
    return alone_offset + pid_offset(ticket);
}

int64_t units_of(double portion) {
    return static_cast<int64_t>(std::clamp<double>(portion * whole_units, 1, whole_units));
}

struct flock byte_range(short type, int64_t first, int64_t end) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = first;
    range.l_len = end - first;
    return range;
}

void mark_bytes(const Fd& file, int64_t first, int64_t count = 1, short type = F_RDLCK) {
    struct flock range = byte_range(type, first, first + count);
    if (fcntl(file.get(), F_OFD_SETLK, &range) != 0) throw_errno("join a queue");
}

/// Any one mark of another holder from `first` up to `end`.
std::optional<struct flock> find_mark(const Fd& file, int64_t first, int64_t end) {
    if (first == end) return std::nullopt;
    struct flock range = byte_range(F_WRLCK, first, end);
    if (fcntl(file.get(), F_OFD_GETLK, &range) != 0) throw_errno("look at a queue");
    if (range.l_type == F_UNLCK) return std::nullopt;
    range.l_start = std::max<int64_t>(range.l_start, first);
    return range;
}

int64_t number_at(const Fd& file, int64_t offset) {
    const auto mark = find_mark(file, offset, offset + (int64_t{1} << number_bits));
    return mark ? mark->l_len : 0;
}

}  // namespace

Turn::Turn(fs::path queue, Kind kind, double portion)
    : queue_(std::move(queue)), kind_(kind), units_(units_of(portion)) {
    join();
}

void Turn::join() {
    file_ = open_lock_file(queue_);  // closing an earlier one gives up its place
    times_resumed_ = times_resumed();
    // Tickets are drawn one at a time.
    while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) throw_errno("lock " + queue_.string());
        wait_readable({}, queue_poll_s);
    }
    ticket_ = 0;
    while (const auto taken = find_mark(file_, ticket_, alone_offset)) ticket_ = taken->l_start + 1;
    mark_bytes(file_, pid_offset(ticket_), getpid());
    if (kind_ == Kind::portion) mark_bytes(file_, portion_offset(ticket_), units_);
    mark_bytes(file_, ticket_);
    if (kind_ == Kind::alone) mark_bytes(file_, alone_offset + ticket_);
    flock(file_.get(), LOCK_UN);
}

bool Turn::is_lost() const {
    return times_resumed_ != times_resumed();
}

bool Turn::is_in_the_way() const {
    return find_mark(file_, alone_offset + ticket_ + 1, 2 * alone_offset).has_value();
}

void Turn::shrink_to(double portion) {
    const int64_t kept = units_of(portion);
    if (kept >= units_) return;
    mark_bytes(file_, portion_offset(ticket_) + kept, units_ - kept, F_UNLCK);
    units_ = kept;
}

std::optional<int> Turn::find_holder_ahead() const {
    const int64_t rivals = kind_ == Kind::shared ? alone_offset : 0;
    int64_t units = units_;
    std::vector<std::pair<int64_t, int64_t>> unsearched{{0, ticket_}};
    while (!unsearched.empty()) {
        const auto [first, end] = unsearched.back();
        unsearched.pop_back();
        const auto mark = find_mark(file_, rivals + first, rivals + end);
        if (!mark) continue;
        const int64_t ticket = mark->l_start - rivals;
        const auto pid = static_cast<int>(number_at(file_, pid_offset(ticket)));
        if (pid == getpid() || !is_suspended_twin(pid)) {
            if (kind_ != Kind::portion) return pid;
            units += number_at(file_, portion_offset(ticket));
            if (units > whole_units) return pid;
        }
        unsearched.insert(unsearched.end(), {{first, ticket}, {ticket + 1, end}});
    }
    return std::nullopt;
}

void Turn::await(const OnWait& on_wait) {
    const Stopwatch waited;
    const auto poll_s = [&] {
        const double least_s = kind_ == Kind::portion ? portion_poll_s : queue_poll_s;
        return std::clamp(poll_share_of_wait * waited.elapsed_s(), least_s, longest_poll_s);
    };
    for (std::optional<int> announced;; wait_readable({}, poll_s())) {
        if (is_lost()) join();
        const std::optional<int> holder = find_holder_ahead();
        if (!holder) return;
        if (on_wait && std::exchange(announced, holder) != holder) on_wait(*holder);
    }
}

}  // namespace warpjudge
