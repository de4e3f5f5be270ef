-- Static pruning drops partitions at planning. Dynamic pruning drops tasks once their inputs are known.

CREATE TABLE events (id INT, at DATETIME) PARTITION BY RANGE(TO_DAYS(at)) (
  PARTITION january VALUES LESS THAN (TO_DAYS('2025-02-01')),
  PARTITION february VALUES LESS THAN (TO_DAYS('2025-03-01')),
  PARTITION later VALUES LESS THAN MAXVALUE
);
INSERT INTO events VALUES (1, '2025-01-05 10:00:00'), (2, '2025-02-14 09:30:00'), (3, '2025-06-01 00:00:00');
EXPLAIN SELECT * FROM events WHERE DATE(at) = '2025-02-14';
EXPLAIN SELECT * FROM events WHERE HOUR(at) = 9;

-- t2's rows go to t1's partitions. Only p0 has both rows and slices, so the join runs as one task.
CREATE TABLE t1 (k INT) PARTITION BY HASH(k) PARTITIONS 4;
CREATE TABLE t2 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 4;
INSERT INTO t1 VALUES (0), (4), (3);
INSERT INTO t2 VALUES (1, 0), (2, 4), (3, 2);
SELECT /*+ leading(t1 t2) pq_distribute(t2 none partition) */ * FROM t1 JOIN t2 ON t1.k = t2.v;
SHOW TRACE;
