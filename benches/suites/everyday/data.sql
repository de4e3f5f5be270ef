-- A made-up application's tables, in DuckDB's dialect. They have text keys, timestamps, JSON and skew.
CREATE TABLE accounts AS
SELECT i AS id, md5(i::TEXT) AS token, 'User' || (hash(i) % 100000) || ' ' || upper(md5((i * 7)::TEXT)[:6]) AS name,
    'u' || i || '@host' || (hash(i, 1) % 5000) || '.example' AS email, (hash(i, 2) % 200)::INT AS country,
    CASE WHEN i > 1 THEN (1 + hash(i, 3) % (i - 1))::BIGINT END AS referrer,
    TIMESTAMP '2020-01-01' + to_seconds((hash(i, 4) % 150000000)::BIGINT) AS joined
FROM range(1, 300001) t(i);

CREATE TABLE events AS
SELECT i AS id, account, md5(account::TEXT) AS token,
    TIMESTAMP '2024-01-01' + to_seconds(i * 15 + (hash(i) % 600)::BIGINT) AS happened,
    ['view', 'view', 'view', 'click', 'cart', 'buy', 'refund'][1 + (hash(i, 1) % 7)::INT] AS kind,
    'https://shop' || (hash(i, 2) % 300) || '.example/item/' || (hash(i, 3) % 400000) || '?ref=' || md5(i::TEXT)[:5] AS url,
    ((hash(i, 4) % 1000000) / 100)::DECIMAL(10, 2) AS amount, (hash(i, 5) % 1000000007) / 1000003.0 AS score,
    '{"device": "d' || (hash(i, 6) % 40) || '", "ms": ' || (hash(i, 7) % 100000) || ', "tags": ["a", "b"]}' AS detail
FROM (SELECT i, (1 + pow((hash(i, 9) % 1000000) / 1000000.0, 2) * 299999)::BIGINT AS account FROM range(1, 2000001) t(i));

CREATE TABLE bands AS
SELECT i::INT AS id, (i * 10)::DECIMAL(10, 2) AS low, (i * 10 + 10)::DECIMAL(10, 2) AS high
FROM range(1000) t(i);
