-- Run in DuckDB, in this directory, to write the samples that it names.
SET TimeZone = 'UTC';
CREATE TABLE t (
    id INTEGER, yes BOOLEAN, i8 TINYINT, i16 SMALLINT, i64 BIGINT, u8 UTINYINT, u32 UINTEGER, u64 UBIGINT,
    d4 DECIMAL(4,1), d18 DECIMAL(18,4), d38 DECIMAL(38,10), f32 FLOAT, f64 DOUBLE, words VARCHAR, raw BLOB,
    born DATE, clock TIME, seen TIMESTAMP, zoned TIMESTAMPTZ, uid UUID, mood ENUM('sad', 'glad')
);
INSERT INTO t VALUES
    (1, true, 127, 32767, 9223372036854775807, 255, 4294967295, 18446744073709551615,
     999.9, 99999999999999.9999, '9999999999999999999999999999.9999999999', 1.5, 1.7976931348623157e308,
     '中文, "quoted" and \ more', '\x00\xFF', '9999-12-31', '23:59:59.999999', '2024-02-29 12:34:56.789012',
     '2024-01-01 08:00:00+08', '123e4567-e89b-12d3-a456-426614174000', 'glad'),
    (2, false, -128, -32768, -9223372036854775808, 0, 0, 0, -0.1, -0.0001, -0.0000000001, -0.25, 0.1, '', '',
     '0001-01-01', '00:00:00', '1969-12-31 23:59:59.5', '1970-01-01 00:00:00+00',
     '00000000-0000-0000-0000-000000000000', 'sad');
INSERT INTO t (id) VALUES (3);
COPY t TO 'duckdb.parquet' (COMPRESSION zstd);
COPY t TO 'duckdb.csv';
COPY (SELECT 1 AS id, [1, 2] AS list, 'nan'::DOUBLE AS nan, 'infinity'::DATE AS never) TO 'foreign.parquet';
