"""The switchboard's tables."""

MIGRATIONS = [
    """CREATE TABLE switchboard_keys (name TEXT PRIMARY KEY, seed BYTEA NOT NULL)""",
    """CREATE TABLE switchboard_lines (
        address TEXT PRIMARY KEY,
        state TEXT NOT NULL,
        gen BIGINT NOT NULL,
        home TEXT NOT NULL,
        secret_hash BYTEA NOT NULL,
        seal BYTEA NOT NULL,
        wrapped_seal BYTEA NOT NULL,
        door TEXT NOT NULL,
        challenge TEXT NOT NULL,
        created DOUBLE PRECISION NOT NULL,
        proven DOUBLE PRECISION,
        changed DOUBLE PRECISION NOT NULL,
        entry TEXT,
        last_note BIGINT NOT NULL DEFAULT 0,
        hour_began DOUBLE PRECISION NOT NULL DEFAULT 0,
        hour_allowed BIGINT NOT NULL DEFAULT 0,
        hour_strangers BIGINT NOT NULL DEFAULT 0
    )""",
    """CREATE INDEX switchboard_changes ON switchboard_lines (changed)""",
    """CREATE INDEX switchboard_directory ON switchboard_lines (address) WHERE entry IS NOT NULL""",
    """CREATE TABLE switchboard_notes (
        line TEXT NOT NULL,
        id BIGINT NOT NULL,
        allowed BIGINT NOT NULL,
        expires DOUBLE PRECISION NOT NULL,
        sealed BYTEA NOT NULL,
        PRIMARY KEY (line, id)
    )""",
    """CREATE INDEX switchboard_expiries ON switchboard_notes (expires)""",
    """CREATE TABLE switchboard_devices (
        token_hash BYTEA PRIMARY KEY,
        line TEXT NOT NULL,
        subscription TEXT NOT NULL,
        added DOUBLE PRECISION NOT NULL,
        checked_in DOUBLE PRECISION NOT NULL,
        last_answer BIGINT
    )""",
    """CREATE INDEX switchboard_pairings ON switchboard_devices (line)""",
    """CREATE TABLE switchboard_tally (lines BIGINT NOT NULL)""",
    """INSERT INTO switchboard_tally VALUES (0)""",
    """ALTER TABLE switchboard_lines ADD COLUMN searched TEXT;
    UPDATE switchboard_lines SET searched = LOWER(address || ' ' || entry)
        WHERE entry IS NOT NULL""",
]
