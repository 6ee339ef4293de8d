-- The hottest members across a fleet, with the figures of `fieldprof report --by field`.
-- It runs unchanged on DuckDB and Spark, given a table or view `fieldprof` over the files that
-- `fieldprof export --format parquet` wrote. See export.md.
WITH members AS (
    SELECT
        event, type, type_size, field_offset, field, reason,
        CAST(SUM(samples) AS BIGINT) AS samples,
        CAST(SUM(period) AS DECIMAL(38, 0)) AS period,
        CAST(SUM(loads) AS BIGINT) AS loads,
        CAST(SUM(stores) AS BIGINT) AS stores,
        COUNT(DISTINCT labels['host']) AS hosts,
        COUNT(DISTINCT COALESCE(build_id, build_path)) AS builds
    FROM (
        -- Nanoseconds of a large fleet outgrow 64 bits.
        SELECT
            event, type, type_id, type_size, field_offset, field, reason, samples, loads, stores,
            CAST(period AS DECIMAL(28, 0)) AS period, labels, build_id, build_path
        FROM fieldprof
    ) AS wide
    -- type_id is equal only in builds whose layouts agree.
    GROUP BY event, type, type_id, type_size, field_offset, field, reason
)
SELECT
    event, type, type_size, field_offset, field, reason, samples,
    100 * COALESCE(
        CAST(period AS DOUBLE) / NULLIF(CAST(SUM(period) OVER (PARTITION BY event) AS DOUBLE), 0),
        CAST(samples AS DOUBLE) / NULLIF(CAST(SUM(samples) OVER (PARTITION BY event) AS DOUBLE), 0)
    ) AS percent_of_event,
    period, loads, stores, hosts, builds
FROM members
ORDER BY percent_of_event DESC, event, type, field_offset, field, reason
