"""Asking a principal's approval through a one-time link."""
