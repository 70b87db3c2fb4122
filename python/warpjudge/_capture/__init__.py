"""The process in which `warpjudge capture` runs the user's model. src/capture drives it."""


class CaptureError(Exception):
    """The message completes "The model cannot be captured: ..." or "It has no problem: ..."."""


class UsageError(CaptureError):
    """The file or the function is not what the command needs."""
