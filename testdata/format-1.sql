-- Made format-1.shoal, which is never made again: every release must open it as it is.
CREATE TABLE kinds (
  tiny TINYINT, small SMALLINT, medium INT, big BIGINT, huge BIGINT UNSIGNED, wide DECIMAL(65,5),
  ratio DOUBLE, single FLOAT, day DATE, moment DATETIME(6), stamp TIMESTAMP NULL, span TIME(3), yr YEAR,
  name VARCHAR(40) COLLATE utf8mb4_bin DEFAULT 'it''s', raw BLOB, doc JSON, flags BIT(9),
  size ENUM('s','m'), tags SET('a','b'), twice INT AS (tiny * 2), CHECK (tiny <> 0)
) COMMENT 'one column of each kind';
INSERT INTO kinds VALUES
  (-1, 300, 70000, 5000000000, 18446744073709551615, '12345678901234567890123456789012345678901234567890.5',
   1e100, 0.5, '2024-02-29', '2024-02-29 12:34:56.789012', '2001-01-01 00:00:01', '-100:00:00.5', 1999,
   '一个比十二字节更长的名字', x'00FF', '{"a": [1, null]}', 257, 'm', 'a,b', DEFAULT);
INSERT INTO kinds () VALUES ();
CREATE DATABASE shop COLLATE utf8mb4_bin;
CREATE TABLEGROUP sales SHARDING = 'PARTITION';
CREATE TABLE shop.orders (id INT AUTO_INCREMENT PRIMARY KEY, state VARCHAR(8) DEFAULT 'new')
  TABLEGROUP = sales PARTITION BY HASH(id) PARTITIONS 2;
INSERT INTO shop.orders () VALUES (), (), (), (), (), (), (), (), (), (), (), (), (), (), (), ();
UPDATE shop.orders SET state = 'paid' WHERE id IN (1, 3, 5);
DELETE FROM shop.orders WHERE id = 16;
ALTER TABLE shop.orders MOVE PARTITION p0 TO SERVER 3;
CREATE VIEW shop.totals AS SELECT state, COUNT(*) AS orders FROM shop.orders GROUP BY state;
