// `warpjudge export`.
