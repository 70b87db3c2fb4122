warpjudge_layer(agent
  SOURCES device_text.cpp tools.cpp
  LINKS warpjudge_display warpjudge_models)
