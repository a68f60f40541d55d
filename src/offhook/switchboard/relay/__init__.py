"""Live calls: ringing a line, and passing frames between the two ends."""
