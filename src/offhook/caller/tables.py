"""The caller's tables."""

OWNER = "caller"
"""The key of its receipts and calls in the archive."""

MIGRATIONS = [
    """
    CREATE TABLE caller_delegations (
        id TEXT PRIMARY KEY,
        call TEXT NOT NULL,
        principal TEXT NOT NULL,
        party TEXT NOT NULL,
        scope TEXT NOT NULL,
        expires DOUBLE PRECISION NOT NULL,
        revoked BIGINT NOT NULL
    );
    CREATE INDEX caller_delegations_by_expiry ON caller_delegations (expires);
    CREATE TABLE caller_consents (
        id TEXT PRIMARY KEY,
        call TEXT NOT NULL,
        shown_at DOUBLE PRECISION NOT NULL,
        evidence BYTEA NOT NULL
    );
    CREATE INDEX caller_consents_by_call ON caller_consents (call);
    CREATE TABLE caller_waits (
        party TEXT NOT NULL,
        subject TEXT NOT NULL,
        reason TEXT NOT NULL,
        until DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (party, subject, reason)
    );
    CREATE TABLE caller_pending (
        id TEXT PRIMARY KEY,
        call TEXT NOT NULL,
        principal TEXT NOT NULL,
        target TEXT NOT NULL,
        card TEXT,
        commitment TEXT,
        since DOUBLE PRECISION NOT NULL,
        record BYTEA
    );
    CREATE INDEX caller_pending_by_principal ON caller_pending (principal)
    """,
    """
    CREATE TABLE caller_untold (
        id TEXT PRIMARY KEY,
        call TEXT NOT NULL,
        principal TEXT NOT NULL,
        target TEXT NOT NULL,
        card TEXT,
        since DOUBLE PRECISION NOT NULL,
        summary TEXT NOT NULL
    );
    CREATE INDEX caller_untold_by_principal ON caller_untold (principal);
    CREATE INDEX caller_untold_by_call ON caller_untold (call)
    """,
]
