// `warpjudge tune`.
