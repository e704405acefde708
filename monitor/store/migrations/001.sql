-- Times are UTC. A document is the JSON of the dataclass named beside it.

-- One table for each part. Only these hold customers' rows.
CREATE SCHEMA customer_rows;

-- Each reading of a file, query or frame that changed something.
CREATE TABLE loads (
    id INTEGER NOT NULL,
    model VARCHAR NOT NULL,
    role VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    stamp VARCHAR,
    sha256 VARCHAR NOT NULL,
    reading VARCHAR NOT NULL,  -- a digest of the settings that it was read with
    meaning VARCHAR NOT NULL,  -- those of the settings that say what its scores and outcomes are
    arrival INTEGER NOT NULL,  -- the id of the load that first brought this content
    loaded_at TIMESTAMP NOT NULL,
    dropped BOOLEAN NOT NULL
);

-- A load's rows for one period. For a baseline, the period is the baseline's version.
CREATE TABLE parts (
    name VARCHAR NOT NULL,
    load INTEGER NOT NULL,
    period VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    engine VARCHAR NOT NULL,
    columns VARCHAR NOT NULL,
    rows BIGINT NOT NULL,
    superseded BOOLEAN NOT NULL DEFAULT FALSE,
    pruned BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE baselines (
    model VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    since VARCHAR NOT NULL,
    adopted_at TIMESTAMP NOT NULL,
    schema VARCHAR NOT NULL,  -- Schema
    profile VARCHAR NOT NULL
);

CREATE TABLE profiles (
    key VARCHAR NOT NULL,
    settings VARCHAR NOT NULL,  -- Model, as it was when this was measured
    document VARCHAR NOT NULL  -- Baseline
);

CREATE TABLE measurements (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    profile VARCHAR NOT NULL,
    waived VARCHAR,  -- a newer key, for which a prune has let this measurement stand
    document VARCHAR NOT NULL  -- Measurement
);

CREATE TABLE results (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    point VARCHAR NOT NULL,  -- Point
    document VARCHAR NOT NULL  -- Result
);

-- Kept apart from results, so that a run with nothing new reads little.
CREATE TABLE standings (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    published BOOLEAN NOT NULL,
    document VARCHAR NOT NULL  -- Standing
);

-- Each period's standing when people were last told of it.
CREATE TABLE notified (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    document VARCHAR NOT NULL  -- Standing
);

CREATE TABLE alerts (
    id INTEGER NOT NULL,
    model VARCHAR NOT NULL,
    period VARCHAR,  -- NULL for a problem with the model's files or job
    state VARCHAR NOT NULL,
    opened_at TIMESTAMP NOT NULL,
    document VARCHAR NOT NULL  -- Alert
);

CREATE TABLE alert_events (
    id INTEGER NOT NULL,
    alert INTEGER NOT NULL,
    happened_at TIMESTAMP NOT NULL,
    event VARCHAR NOT NULL,
    period VARCHAR,
    level VARCHAR NOT NULL,
    actor VARCHAR,
    note VARCHAR NOT NULL
);

CREATE TABLE notices (
    id INTEGER NOT NULL,
    token VARCHAR NOT NULL,  -- makes the Message-ID the same on every attempt
    model VARCHAR NOT NULL,
    period VARCHAR,
    queued_at TIMESTAMP NOT NULL,
    document VARCHAR  -- Notice; NULL once everybody has it
);

CREATE TABLE deliveries (
    notice INTEGER NOT NULL,
    recipient VARCHAR NOT NULL,
    tried_at TIMESTAMP NOT NULL,
    error VARCHAR  -- NULL where it was delivered
);

CREATE TABLE runs (
    model VARCHAR NOT NULL,
    started_at TIMESTAMP NOT NULL,
    as_of DATE NOT NULL,
    succeeded BOOLEAN NOT NULL
);
