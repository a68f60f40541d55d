"""The callers and the lines of the `reply` benchmark. They share no speech code with Offhook."""
