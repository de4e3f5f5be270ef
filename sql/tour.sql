# `shoal --narrate sql/tour.sql` runs this as a lesson, and so does `make run`.

-- A TOUR OF SHOAL
--
-- shoal runs a cluster of four servers inside this one process. A table is cut into partitions,
-- and each partition is read and written on one server, its leader. A query must move rows between
-- servers whenever the rows that it needs together are apart. This tour shows how to see that happen.

-- quiet
CREATE TABLE digits (d INT);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE t2 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 4;
CREATE TABLE t3 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 5;
INSERT INTO t2 SELECT k, k % 500
FROM (SELECT 1000 * a.d + 100 * b.d + 10 * c.d + e.d AS k FROM digits a, digits b, digits c, digits e) n
WHERE k < 4000;
INSERT INTO t3 SELECT * FROM t2;
-- end quiet

-- 1. WHERE THE ROWS ARE
--
-- We have made two tables, t2 (k, v) and t3 (k, v), of 4,000 rows each. Both are partitioned by
-- HASH(k), t2 into four partitions and t3 into five. Here is t2:
SELECT partition_name, server, row_count FROM sys.partitions WHERE table_name = 't2';

-- 2. A QUERY THAT READS ONE PARTITION
--
-- A filter on the partition key tells the planner which partition has the row. This is static
-- pruning. SHOW TRACE says what the last query really did.
SELECT v FROM t2 WHERE k = 1234;
SHOW TRACE;

-- A query runs as jobs, and a job runs as tasks, one for each partition that it reads. This task read
-- t2p2, which is partition 2 of t2. It handed its row on in a batch called a slice, here s00, to the
-- root job, which returns the result. Step 5 explains the degree.

-- 3. A JOIN THAT MOVES ROWS
--
-- Neither table is partitioned by v, so two rows with the same v may be on any two servers.
EXPLAIN SELECT * FROM t2 JOIN t3 ON t2.v = t3.v;

-- Read the plan from the bottom up. Each scan feeds an EXCHANGE OUT, which writes its rows for an
-- EXCHANGE IN to read. The plan is cut at those exchanges into three jobs, and a job has a task for
-- each partition that it scans. "Reasons" says why the rows move, and what the plan would have cost
-- had they moved in another way.

-- 4. A BETTER PARTITION KEY
--
-- Let us count that join's rows, partition both tables by v, and count them again.
SELECT COUNT(*) AS by_k FROM t2 JOIN t3 ON t2.v = t3.v;
ALTER TABLE t2 PARTITION BY HASH(v) PARTITIONS 4;
ALTER TABLE t3 PARTITION BY HASH(v) PARTITIONS 4;
SELECT COUNT(*) AS by_v FROM t2 JOIN t3 ON t2.v = t3.v;
SELECT LEFT(sql_text, 23) AS query, bytes_remote FROM sys.queries WHERE sql_text LIKE '%AS by\_%';

-- The answer is the same, but matching rows now share a server, so each task joins its own pair of
-- partitions. Only the tasks' counts cross between servers. This is a partition-wise join.

-- 5. HOW MANY TASKS RUN AT ONCE
--
-- The degree of parallelism limits how many of a job's tasks run at the same time. It changes
-- neither the plan nor the answer. A variable sets it, and a hint overrides that.
SET ob_stmt_parallel_degree = 1;
SELECT SUM(v) FROM t3;
SELECT /*+ parallel(4) */ SUM(v) FROM t3;
SELECT sql_text, tasks, degree FROM sys.queries JOIN sys.jobs USING (query_id)
WHERE sql_text LIKE '%SUM(v)%' AND job_id = 1;

-- quiet
SET ob_stmt_parallel_degree = DEFAULT;
CREATE TABLE t1 (k INT) PARTITION BY HASH(k) PARTITIONS 4;
INSERT INTO t1 VALUES (0), (4), (3);
DROP TABLE t2;
CREATE TABLE t2 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 4;
INSERT INTO t2 VALUES (1, 0), (2, 4), (3, 2);
-- end quiet

-- 6. TASKS THAT NEED NOT RUN
--
-- Jobs run one after another, so the scheduler knows what a job's inputs hold before it starts any
-- task. We have made two new tables, t1 (k) and t2 (k, v), each in four partitions by HASH(k). t1 has
-- the keys 0, 3 and 4, which are in p0 and p3. t2 has three rows, with v = 0, 2 and 4. The hint keeps
-- t1's rows in place, and sends each row of t2 to the partition of t1 that could match it. In the
-- trace, look for job 1 under "Tasks".
SELECT /*+ leading(t1 t2) pq_distribute(t2 none partition) */ * FROM t1 JOIN t2 ON t1.k = t2.v;
SHOW TRACE;

-- Notice job 1, which is the join. Only p0 has rows from both sides, so one of its four tasks ran:
-- it read partition t1p0, and the slices s10 and s20 that tasks 1 and 2 of job 2 wrote for it. The
-- scheduler dropped the other three. This is dynamic pruning.
--
-- WHERE TO GO NEXT
--
-- docs/concepts.md reads a whole plan and its trace line by line. The other scripts in sql/ are
-- lessons like this one. To try your own tables, run `make install` and then `shoal --db my.shoal dump.sql`.
