-- A tour of shoal. `shoal -v sql/tour.sql` shows each statement before its result.

-- Two tables of 4,000 rows. Partition i of each is led by server i mod 4.
CREATE TABLE digits (d INT);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE t2 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 4;
CREATE TABLE t3 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 5;
INSERT INTO t2 SELECT k, k % 500
FROM (SELECT 1000 * a.d + 100 * b.d + 10 * c.d + e.d AS k FROM digits a, digits b, digits c, digits e) n
WHERE k < 4000;
INSERT INTO t3 SELECT * FROM t2;

-- 1. Jobs. Neither table is partitioned by v, so rows must move, and the plan is cut where they do.
EXPLAIN SELECT * FROM t2 JOIN t3 ON t2.v = t3.v;

-- 2. Static pruning. A filter on the partition key leaves two of five partitions, and so two tasks.
EXPLAIN SELECT * FROM t3 WHERE k IN (7, 12, 13);

-- 3. The degree is how many of a job's tasks run at once. A hint overrides the variable.
SET ob_stmt_parallel_degree = 1;
SELECT SUM(v) FROM t3;
SELECT /*+ parallel(4) */ SUM(v) FROM t3;
SELECT sql_text, tasks, degree FROM sys.queries JOIN sys.jobs USING (query_id)
WHERE sql_text LIKE '%SUM(v)%' AND job_id = 1;
SET ob_stmt_parallel_degree = DEFAULT;

-- 4. Dynamic pruning. t2's rows are sent to t1's partitions. Only p0 then has both rows and slices,
-- so the join runs as one task, with the inputs t1p0, s10 and s20.
CREATE TABLE t1 (k INT) PARTITION BY HASH(k) PARTITIONS 4;
INSERT INTO t1 VALUES (0), (4), (3);
TRUNCATE TABLE t2;
INSERT INTO t2 VALUES (1, 0), (2, 4), (3, 2);
SELECT /*+ leading(t1 t2) pq_distribute(t2 none partition) */ * FROM t1 JOIN t2 ON t1.k = t2.v;
SHOW TRACE;
