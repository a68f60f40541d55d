"""Several nodes as one switchboard."""
