-- Every result that was issued for a period. Rows are only ever added.
CREATE TABLE revisions (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    revision INTEGER NOT NULL,
    issued_at TIMESTAMP,  -- NULL for a result from format 1, which did not record it
    cause VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,  -- the inputs that differ from the previous revision's
    document VARCHAR NOT NULL,  -- ResultDocument
    original_document VARCHAR  -- for a result from format 1: `document` before redaction, which no output reads
);

INSERT INTO revisions SELECT model, period, 1, NULL, 'data', '', document, document FROM results;

ALTER TABLE results DROP COLUMN document;

-- Each review of a revision. Rows are only ever added.
CREATE TABLE signoffs (
    id INTEGER NOT NULL,
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    revision INTEGER NOT NULL,
    signed_by VARCHAR NOT NULL,
    decision VARCHAR NOT NULL,
    signed_at TIMESTAMP NOT NULL,
    report VARCHAR NOT NULL  -- ReportData as it was signed, since the earlier periods in it can be revised
);

-- What the latest issue of each committee pack said about each model.
CREATE TABLE packs (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,  -- the pack's period
    document VARCHAR NOT NULL  -- PackRecord
);

-- The day on which a period's scores were first measured, and each later day on which its outcome coverage changed.
CREATE TABLE arrivals (
    id INTEGER NOT NULL,
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    arrived_on DATE NOT NULL,
    coverage DOUBLE NOT NULL  -- the share of used rows that have an outcome
);

-- Format 1 shows a period's first and last load, and its present coverage.
INSERT INTO arrivals
WITH load_dates AS (
    SELECT loads.model, period, min(load_date) AS first_date, max(load_date) AS last_date
    FROM parts
    JOIN loads ON parts.load = loads.id
    LEFT JOIN runs ON runs.model = loads.model AND started_at = loaded_at,
    LATERAL (SELECT coalesce(as_of, CAST(loaded_at AS DATE)) AS load_date)
    WHERE role IN ('periods', 'outcomes')
    GROUP BY ALL
), periods AS (
    SELECT model, period, first_date, last_date,
        CAST(document ->> '$.account.labelled' AS DOUBLE)
            / greatest(1, CAST(document ->> '$.account.rows_used' AS DOUBLE)) AS coverage
    FROM measurements JOIN load_dates USING (model, period)
)
SELECT row_number() OVER (ORDER BY arrived_on, model, period), * FROM (
    SELECT model, period, first_date AS arrived_on, CASE WHEN first_date = last_date THEN coverage ELSE 0 END FROM periods
    UNION ALL
    SELECT model, period, last_date, coverage FROM periods WHERE first_date < last_date AND coverage > 0
);

ALTER TABLE arrivals ADD COLUMN horizon VARCHAR DEFAULT '';  -- empty for the model's own outcome
ALTER TABLE loads ADD COLUMN horizon VARCHAR DEFAULT '';

ALTER TABLE loads ADD COLUMN header VARCHAR;  -- JSON list of the source's column names; NULL in format 1
-- Both are set for a load that holds the rows of the load `origin` which the load `retained_by` did not replace.
ALTER TABLE loads ADD COLUMN origin INTEGER;
ALTER TABLE loads ADD COLUMN retained_by INTEGER;

-- Both are set where the part's table has the column row_day.
ALTER TABLE parts ADD COLUMN first_day DATE;
ALTER TABLE parts ADD COLUMN last_day DATE;
ALTER TABLE parts ADD COLUMN shortfall VARCHAR;  -- Shortfall, until the user confirms it

ALTER TABLE parts ADD COLUMN model_versions VARCHAR;  -- JSON object of row counts by model version
ALTER TABLE baselines ADD COLUMN model_versions VARCHAR;  -- JSON object of VersionProfile by model version

-- A period's figures that also depend on the rows of earlier periods.
CREATE TABLE pooled_measurements (
    model VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    document VARCHAR NOT NULL  -- PooledMeasurement
);

ALTER TABLE loads RENAME COLUMN stamp TO file_signature;
ALTER TABLE loads RENAME COLUMN reading TO parse_config_hash;

-- The number of consecutive runs in which the recipient was rejected permanently, up to this attempt.
ALTER TABLE deliveries ADD COLUMN rejection_count INTEGER DEFAULT 0;
