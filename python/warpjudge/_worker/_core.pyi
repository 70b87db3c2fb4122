def serve() -> None:
    """Forks workers on request, until the supervisor has gone."""
