"""The page on which a person reviews judged calls, as one file or served on this machine."""
