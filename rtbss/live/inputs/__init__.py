"""Where a session's audio comes from."""
