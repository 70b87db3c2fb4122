// `warpjudge capture`.
