"""The answerer's tables. The desk has its own. Every row has its business's key."""

MIGRATIONS = [
    """
    CREATE TABLE business_sessions (
        business TEXT NOT NULL,
        id TEXT NOT NULL,
        version BIGINT NOT NULL,
        record BYTEA NOT NULL,
        keep_until DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (business, id)
    );
    CREATE INDEX business_sessions_by_age ON business_sessions (business, keep_until);
    CREATE TABLE business_log (
        business TEXT NOT NULL,
        session TEXT NOT NULL,
        position BIGINT NOT NULL,
        envelopes BYTEA NOT NULL,
        PRIMARY KEY (business, session, position)
    );
    CREATE TABLE business_seen (
        business TEXT NOT NULL,
        digest TEXT NOT NULL,
        keep_until DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (business, digest)
    );
    CREATE TABLE business_sightings (
        business TEXT NOT NULL,
        id TEXT NOT NULL,
        kind TEXT NOT NULL,
        nonce TEXT NOT NULL,
        caller TEXT,
        dialled TEXT,
        connected_at DOUBLE PRECISION NOT NULL,
        free BIGINT NOT NULL,
        PRIMARY KEY (business, id)
    );
    CREATE INDEX business_sightings_by_nonce ON business_sightings (business, nonce);
    CREATE INDEX business_sightings_by_time ON business_sightings (business, free, connected_at);
    CREATE TABLE business_claims (
        business TEXT NOT NULL,
        reference TEXT NOT NULL,
        platform TEXT NOT NULL,
        principal TEXT NOT NULL,
        kind TEXT NOT NULL,
        stranger BIGINT NOT NULL,
        until DOUBLE PRECISION NOT NULL,
        offer BYTEA,
        PRIMARY KEY (business, reference)
    );
    CREATE INDEX business_claims_by_quota ON business_claims (business, stranger, kind, until);
    CREATE TABLE business_spending (
        business TEXT NOT NULL,
        delegation TEXT NOT NULL,
        bookings BIGINT NOT NULL,
        spent DOUBLE PRECISION NOT NULL,
        keep_until DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (business, delegation)
    );
    CREATE TABLE business_settling (
        business TEXT NOT NULL,
        reference TEXT NOT NULL,
        PRIMARY KEY (business, reference)
    );
    CREATE TABLE business_inbox (
        business TEXT NOT NULL,
        reference TEXT NOT NULL,
        taken_at DOUBLE PRECISION NOT NULL,
        kind TEXT NOT NULL,
        entry BYTEA NOT NULL,
        PRIMARY KEY (business, reference)
    );
    CREATE INDEX business_inbox_by_time ON business_inbox (business, taken_at);
    CREATE TABLE business_do_not_call (
        business TEXT NOT NULL,
        domain TEXT NOT NULL,
        until DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (business, domain)
    )
    """,
    """
    ALTER TABLE business_inbox ADD COLUMN done_at DOUBLE PRECISION;
    CREATE INDEX business_inbox_by_standing ON business_inbox (business, done_at, taken_at);
    CREATE TABLE business_texts (
        business TEXT NOT NULL,
        reference TEXT NOT NULL,
        id TEXT NOT NULL,
        queued_at DOUBLE PRECISION NOT NULL,
        standing TEXT NOT NULL,
        ticket TEXT,
        notice BYTEA NOT NULL,
        PRIMARY KEY (business, reference)
    );
    CREATE TABLE business_edits (
        business TEXT NOT NULL,
        part TEXT NOT NULL,
        record BYTEA NOT NULL,
        PRIMARY KEY (business, part)
    )
    """,
]
