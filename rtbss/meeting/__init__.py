"""What people do with an output folder: read, transcribe, correct and export it. See docs/meetings.md."""
