"""What every role needs to serve pages and WebSockets."""
