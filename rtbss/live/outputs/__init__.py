"""Where a session's audio and tracks go."""
