"""Trains the learned reader: its examples, its networks, and their export."""
