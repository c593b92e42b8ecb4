"""The process that runs the engine, and its link to the session."""
