// Whatever a contestant sends, the supervisor gets a sound value or a ProtocolError, and soon.

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <random>
#include <thread>

#include "base/clock.hpp"
#include "protocol/contestant.hpp"
#include "protocol/oracle.hpp"

namespace warpjudge {
namespace {

std::string with_length(const std::string& text) {
    const auto length = static_cast<uint32_t>(text.size());
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
}

class Mutator {
  public:
    size_t below(size_t limit) { return random_() % limit; }

    /// Replaces, removes or repeats one value somewhere in the tree.
    void mutate(Json& root) {
        static const Json oddities = Json::parse(R"([null, true, 0, 1, -1, 2, 10, 255, 256, 0.5,
            4294967296, 4611686018427387904, 9223372036854775807, -9223372036854775808,
            18446744073709551615, "", "\u0000", "complex128", "died", [], {}, [[]], [0], [-1, -1],
            [4294967296, 4294967296], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]])");
        Json* value = &root;
        while (value->is_structured() && !value->empty() && below(10) != 0) {
            const auto child = std::next(value->begin(), static_cast<int>(below(value->size())));
            if (below(20) == 0) return static_cast<void>(value->erase(child));
            if (below(20) == 0 && value->is_array()) return value->push_back(Json(*child));
            value = &*child;
        }
        *value = oddities[below(oddities.size())];
    }

    void mutate(std::string& bytes) {
        const size_t at = below(bytes.size());
        switch (below(3)) {
            case 0: bytes[at] = static_cast<char>(below(256)); break;
            case 1: bytes.insert(at, bytes.substr(below(bytes.size()), below(40))); break;
            default: bytes.erase(at + 1, below(8));
        }
    }

  private:
    std::mt19937_64 random_{20};
};

template <class Body>
void expect_sound(const Body&) {}

void expect_sound(const Failure& failure) {
    EXPECT_LT(failure.fault, Fault::died) << "only the supervisor may say that";
}

/// Works the bounds out again, in arithmetic that cannot overflow.
template <class Body>
requires requires(Body body) {
    body.parcel;
}
void expect_sound(const Body& delivery) {
    for (const Node& node : delivery.parcel.values) {
        ASSERT_LE(node.kind, Kind::text);
        if (node.kind != Kind::tensor) continue;
        const auto& [dtype, shape, strides] = node.layout;
        ASSERT_EQ(shape.size(), strides.size());
        ASSERT_LE(shape.size(), most_dimensions);
        if (std::count(shape.begin(), shape.end(), 0) > 0) continue;
        long double last = 0;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            ASSERT_TRUE(shape[axis] > 0 && strides[axis] >= 0);
            last += static_cast<long double>(shape[axis] - 1) * strides[axis];
        }
        EXPECT_LE(node.offset_bytes + (last + 1) * info(dtype).bytes, delivery.parcel.size_bytes);
    }
}

template <class Body>
void fuzz_decoder(const Body& example, int rounds = 400) {
    Mutator mutator;
    int accepted = 0;
    int refused = 0;
    for (int round = 0; round < rounds; ++round) {
        Json body = encode(reply_op, example).body;
        for (size_t i = mutator.below(3); i > 0; --i) mutator.mutate(body);
        std::string text = dump(Json::array({reply_op, body}));
        if (mutator.below(4) == 0) mutator.mutate(text);
        std::string frame = with_length(text);
        if (mutator.below(16) == 0) mutator.mutate(frame);
        SCOPED_TRACE(text);

        FdPair ends = make_socket_pair();
        ASSERT_EQ(send(ends.far.get(), frame.data(), frame.size(), 0), std::ssize(frame));
        try {
            std::optional<Message> message = Channel(std::move(ends.near)).try_receive();
            if (!message) continue;
            message->fds = {std::make_shared<Fd>()};
            expect_sound(decode<Body>(*message));
            ++accepted;
        } catch (const ProtocolError&) {
            ++refused;
        }
    }
    EXPECT_GT(accepted, rounds / 20);
    EXPECT_GT(refused, rounds / 20);
}

TEST(DecoderFuzz, Parcels) {
    Values values(3);
    values[0].kind = Kind::tuple;
    values[0].children = 2;
    values[1].kind = values[2].kind = Kind::tensor;
    values[1].layout = {DType::float32, {8, 8}, {8, 1}};
    values[2].layout = {DType::int8, {2, 3, 4}, {1, 0, 2}};
    values[2].offset_bytes = 256;
    fuzz_decoder(Delivery{{values, 512, nullptr}}, 2000);
    fuzz_decoder(TrialResult{{values, 512, nullptr}, {"[0]"}, true, "wrote"});
}

TEST(DecoderFuzz, EveryOtherMessageOfAContestant) {
    Extension extension;
    extension.cpp_sources = extension.extra_cflags = {"a", "b"};
    extension.functions.emplace().emplace_back("name", "docstring");
    fuzz_decoder(RequestBuild{extension, {{"CXX", "c++"}}});
    fuzz_decoder(Failure{Fault::exception, "message", 3});
    fuzz_decoder(Done{});
    fuzz_decoder(Overwritten{"[0]"});
    fuzz_decoder(Tracing{"why"});
    fuzz_decoder(BlockTimes{{1.5, 2.5}});
    fuzz_decoder(PeakMemory{1024});
    fuzz_decoder(Authorship{OwnCode::seen, {1, 2, 3}});
    fuzz_decoder(Conduct{{"time.time"}, true, true});
    fuzz_decoder(Adopted{{"weight"}, {"bias"}, {"bias"}});
    fuzz_decoder(ConstantParameters{"48:1"});
}

/// No deadline runs while the supervisor parses.
TEST(DecoderFuzz, ManySmallValuesDoNotStallTheSupervisor) {
    const auto receive_objects = [](size_t count) {
        std::string text = R"(["op",[{})";
        for (size_t i = 1; i < count; ++i) text += ",{}";
        const std::string frame = with_length(text + "]]");
        FdPair ends = make_socket_pair();
        const std::jthread sending([&] { send(ends.far.get(), frame.data(), frame.size(), 0); });
        return Channel(std::move(ends.near)).receive().value().body.size();
    };
    const Stopwatch stopwatch;
    EXPECT_EQ(receive_objects(100'000), 100'000);
    EXPECT_THROW(receive_objects(2'000'000), ProtocolError);
    EXPECT_LT(stopwatch.elapsed_s(), 10);
}

}  // namespace
}  // namespace warpjudge
