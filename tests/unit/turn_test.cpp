#include "base/turn.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <future>

#include "base/wait.hpp"
#include "pool/idle_workers.hpp"

namespace warpjudge {
namespace {

class Turns : public testing::Test {
  protected:
    std::optional<Turn> join(Turn::Kind kind, double portion = 1) {
        return Turn(folder_.path() / "queue", kind, portion);
    }

  private:
    ScratchFolder folder_{fs::temp_directory_path() / "warpjudge-tests"};
};

TEST_F(Turns, ComeInTheOrderOfAsking) {
    auto first = join(Turn::Kind::alone);
    auto second = join(Turn::Kind::alone);
    auto third = join(Turn::Kind::alone);
    EXPECT_TRUE(first->has_come());
    EXPECT_FALSE(second->has_come());
    first.reset();
    first = join(Turn::Kind::alone);
    EXPECT_TRUE(second->has_come());
    EXPECT_FALSE(first->has_come());
    second.reset();
    EXPECT_TRUE(third->has_come());
    EXPECT_FALSE(first->has_come());
}

TEST_F(Turns, PortionsComeWhileTheyFitBesideAllThatAreAhead) {
    auto large = join(Turn::Kind::portion, 0.7);
    auto small = join(Turn::Kind::portion, 0.2);
    auto waiting = join(Turn::Kind::portion, 0.5);
    auto tiny = join(Turn::Kind::portion, 0.05);
    EXPECT_TRUE(large->has_come() && small->has_come());
    EXPECT_FALSE(waiting->has_come() || tiny->has_come());
    large->shrink_to(0.2);
    EXPECT_TRUE(waiting->has_come() && tiny->has_come());
    auto whole = join(Turn::Kind::portion, 3);
    for (auto* turn : {&large, &small, &waiting, &tiny}) {
        EXPECT_FALSE(whole->has_come());
        turn->reset();
    }
    EXPECT_TRUE(whole->has_come());
}

TEST_F(Turns, ASharedOneSeesWhoWantsToBeAloneBehindIt) {
    auto shared = join(Turn::Kind::shared);
    auto beside = join(Turn::Kind::shared);
    EXPECT_FALSE(shared->is_in_the_way());
    auto alone = join(Turn::Kind::alone);
    EXPECT_TRUE(shared->is_in_the_way());
}

TEST_F(Turns, SharedOnesGoTogetherButDoNotOvertake) {
    auto early = join(Turn::Kind::shared);
    auto beside = join(Turn::Kind::shared);
    auto alone = join(Turn::Kind::alone);
    const auto late = join(Turn::Kind::shared);
    EXPECT_TRUE(beside->has_come());
    early.reset();
    EXPECT_FALSE(alone->has_come());
    beside.reset();
    EXPECT_TRUE(alone->has_come());
    EXPECT_FALSE(late->has_come());
    alone.reset();
    EXPECT_TRUE(late->has_come());
}

TEST_F(Turns, AWaitNamesTheProcessThatIsAhead) {
    auto held = join(Turn::Kind::alone);
    int ahead = 0;
    join(Turn::Kind::alone)->await([&](int pid) {
        ahead = pid;
        held.reset();
    });
    EXPECT_EQ(ahead, getpid());
}

TEST_F(Turns, AWaitCanBeCalledOff) {
    const auto held = join(Turn::Kind::alone);
    std::stop_source stop;
    auto waiting = std::async(std::launch::async, [&] {
        interrupt_this_thread_on(stop.get_token());
        join(Turn::Kind::shared)->await();
    });
    stop.request_stop();
    EXPECT_THROW(waiting.get(), Interrupted);
}

TEST(IdleWorkers, KeepsFewerWorkersOnASmallGpu) {
    const auto kept = [](uint64_t gibibytes) {
        Gpu gpu;
        gpu.memory_bytes = gibibytes << 30;
        return idle_teams_for(8, gpu);
    };
    EXPECT_EQ(kept(140), 8);
    EXPECT_EQ(kept(24), 2);
    EXPECT_EQ(kept(4), 1);
}

}  // namespace
}  // namespace warpjudge
