#include <gtest/gtest.h>

#include "stand_ins.hpp"

namespace warpjudge {
namespace {

struct PromptingTest : testing::Test {
    /// The model says these in turn, and calls nothing.
    Episode play_saying(const std::vector<std::string>& texts) {
        stand_ins.model = [&](const Conversation& conversation) {
            EXPECT_EQ(conversation.tools.empty(), options.plain_text);
            prompts.clear();
            for (const EpisodeTurn& turn : conversation.turns) {
                EXPECT_TRUE(turn.reply.calls.empty());
                prompts.push_back(turn.prompt);
            }
            prompts.push_back(conversation.prompt);
            if (conversation.turns.size() == texts.size())
                throw ModelError(ModelError::Kind::unavailable, "It is down.");
            Reply reply;
            reply.text = texts[conversation.turns.size()];
            return reply;
        };
        EpisodeListener quiet;
        return play_episode(stand_ins, options, quiet);
    }

    static std::string block(const std::string& code) { return "```python\n" + code + "```"; }

    ScratchFolder scratch{fs::temp_directory_path() / "warpjudge-tests"};
    EpisodeOptions options = stand_in_options(scratch.path() / "episode");
    StandIns stand_ins;
    std::vector<std::string> prompts;
};

TEST_F(PromptingTest, AModelWithoutToolsIsToldEachResultAndItsBestIsSubmitted) {
    options.plain_text = true;
    const Episode episode =
        play_saying({"DONE", block(kernel_with(3)), block(kernel_with(2)),
                     block(kernel_with(1, "TUNE = {}")), "It is done, I think", "So.\n**Done.**"});
    EXPECT_EQ(episode.ending->reason, EndReason::submitted);
    EXPECT_EQ(episode.ending->kernel, kernel_with(3));
    ASSERT_EQ(prompts.size(), 6);
    EXPECT_FALSE(contains(episode.opening.system_prompt + prompts[0], "submit_kernel"));
    EXPECT_PRED2(contains, prompts[1], "held no kernel");
    EXPECT_EQ(prompts[2], "profile_kernel of 3");
    EXPECT_EQ(prompts[4], "tune_kernel of 1");
    EXPECT_PRED2(contains, prompts[5], "held no kernel");
}

TEST_F(PromptingTest, TheUsersPromptFollowsOursOrTakesItsPlace) {
    options.prompt = "Use {braces}.";
    const std::string added = play_saying({}).opening.system_prompt;
    EXPECT_PRED2(contains, added, "# The rules");
    EXPECT_TRUE(added.ends_with("\n\nUse {braces}."));
    options.system_prompt = "Be quick.";
    EXPECT_EQ(play_saying({}).opening.system_prompt, "Be quick.\n\nUse {braces}.");
}

TEST_F(PromptingTest, AnEpisodeKeepsTheToolsThatItBeganWith) {
    options.tools = {"profile_kernel"};
    play_saying({"Hm."});
    options.tools.clear();
    const Episode episode = play_saying({"Hm.", "Hm."});
    EXPECT_EQ(std::pair(episode.turns.size(), episode.opening.tools.size()),
              std::pair(size_t{2}, size_t{2}));
}

}  // namespace
}  // namespace warpjudge
