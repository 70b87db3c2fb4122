warpjudge_layer(agent
  SOURCES budgets.cpp calls.cpp device_text.cpp episode_loop.cpp kernels.cpp opening.cpp prompts.cpp
          tools.cpp
  LINKS warpjudge_display warpjudge_models)
