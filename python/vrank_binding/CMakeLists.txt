# The native module of warpjudge.vrank.
