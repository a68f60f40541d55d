"""Outgoing requests: the guarded fetcher for strangers' URLs, the owner's services, and mail."""
