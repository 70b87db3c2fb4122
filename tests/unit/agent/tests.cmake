target_sources(warpjudge_tests PRIVATE agent/episode_test.cpp agent/record_test.cpp)
