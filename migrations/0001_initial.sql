-- Written for PostgreSQL. For SQLite, BIGINT becomes INTEGER, BYTEA becomes BLOB and a table marked
-- "clustered" has no rowid. Times are milliseconds since 1970. A column named sealed is encrypted and
-- bound to its row; one named hash, key or term is a keyed hash.

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    password TEXT,
    -- Who an identity provider says this is.
    identity_hash TEXT UNIQUE,
    disabled BIGINT NOT NULL DEFAULT 0,
    reset_at BIGINT
) /* clustered */;

-- API tokens, MCP tokens and one-time sign-in links.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    user_name TEXT NOT NULL,
    patient_key TEXT,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL
) /* clustered */;
CREATE INDEX tokens_by_user ON tokens (user_name);

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    user_name TEXT,
    expires BIGINT NOT NULL,
    sealed BYTEA NOT NULL
) /* clustered */;

CREATE TABLE sign_in_attempts (
    hash TEXT PRIMARY KEY,
    attempts BIGINT NOT NULL,
    expires BIGINT NOT NULL
) /* clustered */;

CREATE TABLE launches (
    id TEXT PRIMARY KEY,
    -- Null until the EHR has said who launched.
    user_name TEXT,
    expires BIGINT NOT NULL,
    -- Until when one replica has the sole right to refresh its token.
    leased_until BIGINT NOT NULL DEFAULT 0,
    sealed BYTEA NOT NULL
);

CREATE TABLE consents (
    user_name TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    granted BIGINT NOT NULL,
    PRIMARY KEY (user_name, agent_id)
) /* clustered */;

CREATE TABLE break_glass (
    user_name TEXT NOT NULL,
    patient_key TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (user_name, patient_key)
) /* clustered */;

CREATE TABLE patients (
    key TEXT PRIMARY KEY,
    -- Null while resources wait for their Patient.
    sealed BYTEA,
    updated BIGINT NOT NULL DEFAULT 0,
    -- Changes with every write to the chart, which is what keeps cached copies honest.
    version BIGINT NOT NULL DEFAULT 0,
    imported BIGINT,
    unfinished_import BIGINT
);
CREATE INDEX patients_by_import ON patients (unfinished_import) WHERE unfinished_import IS NOT NULL;

CREATE TABLE patient_terms (
    term BIGINT NOT NULL,
    patient_key TEXT NOT NULL,
    PRIMARY KEY (term, patient_key)
) /* clustered */;

CREATE TABLE resources (
    patient_key TEXT NOT NULL,
    section BIGINT NOT NULL,
    key BIGINT NOT NULL,
    -- A keyed hash that like resources of one chart share, or 0.
    strand BIGINT NOT NULL,
    -- The clinical day and meta.lastUpdated, or 0. Each has a secret number added, so it gives an order and no date.
    day BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    import BIGINT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (patient_key, section, key)
);
CREATE INDEX resources_by_strand ON resources (patient_key, section, strand, day);

-- Resources, files and searches that could not be read. Each makes its patient's chart incomplete.
CREATE TABLE chart_gaps (
    patient_key TEXT NOT NULL,
    key BIGINT NOT NULL,
    import BIGINT NOT NULL,
    PRIMARY KEY (patient_key, key)
) /* clustered */;

-- Folders in which a patient's id was found to be another person's.
CREATE TABLE strangers (
    patient_key TEXT NOT NULL,
    folder_hash BIGINT NOT NULL,
    PRIMARY KEY (patient_key, folder_hash)
) /* clustered */;

-- Medication and Binary resources, which belong to no patient. Ids repeat between exports, hence the folder.
CREATE TABLE shared_resources (
    key BIGINT NOT NULL,
    folder_hash BIGINT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (key, folder_hash)
);

CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    user_name TEXT NOT NULL,
    patient_key TEXT NOT NULL,
    created BIGINT NOT NULL
) /* clustered */;
CREATE INDEX threads_by_user ON threads (user_name, created);
CREATE INDEX threads_by_patient ON threads (patient_key, user_name, created);

CREATE TABLE turns (
    thread_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    -- What the next turn needs of this one, apart from the rest so that it is quick to read.
    sealed_memory BYTEA NOT NULL,
    sealed BYTEA NOT NULL
);
CREATE INDEX turns_by_thread ON turns (thread_id, at);

-- Log entries and drafts.
CREATE TABLE notebook (
    id TEXT PRIMARY KEY,
    user_name TEXT NOT NULL,
    patient_key TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    at BIGINT NOT NULL,
    -- When a draft was sent to the EHR.
    filed BIGINT,
    sealed BYTEA NOT NULL
);
CREATE INDEX notebook_by_owner ON notebook (user_name, patient_key, kind, at);

CREATE TABLE audit_events (
    seq BIGINT PRIMARY KEY,
    ts BIGINT NOT NULL,
    event TEXT NOT NULL,
    allowed BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    agent_id TEXT,
    patient_key TEXT,
    request_id TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    hash BYTEA NOT NULL
);
-- Every filter is asked once for each kind of event, so each of these answers it by a seek.
CREATE INDEX audit_by_event ON audit_events (event, seq);
CREATE INDEX audit_by_user ON audit_events (user_name, event, seq);
CREATE INDEX audit_by_agent ON audit_events (agent_id, event, seq) WHERE agent_id IS NOT NULL;
CREATE INDEX audit_by_user_agent ON audit_events (user_name, agent_id, event, seq) WHERE agent_id IS NOT NULL;
CREATE INDEX audit_by_patient ON audit_events (patient_key, event, seq) WHERE patient_key IS NOT NULL;
CREATE INDEX audit_by_time ON audit_events (ts, seq);

-- Outside the chain, so that they can be erased.
CREATE TABLE audit_bodies (
    seq BIGINT PRIMARY KEY,
    patient_key TEXT,
    sealed BYTEA NOT NULL
);

CREATE TABLE audit_counts (
    day BIGINT NOT NULL,
    metric TEXT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (day, metric)
) /* clustered */;
