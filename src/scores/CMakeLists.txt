warpjudge_layer(scores
  SOURCES export.cpp field.cpp record.cpp run.cpp scores.cpp summary.cpp table.cpp trajectory.cpp
  LINKS warpjudge_records)
