# `shoal --narrate sql/models.sql` runs this as a lesson.

-- LAYERS AND PIPELINES
--
-- shoal has two schedulers. The layered one runs one job at a time, and keeps all of a job's rows for
-- the next. PX, which OceanBase 4 uses above degree 1, runs a job together with its parent, and streams
-- the rows between them. We will run one query both ways, and see what each of them gains.

-- quiet
CALL dbgen(0.02);
SET _force_parallel_query_dop = 4;
-- end quiet

-- The query finds the cheapest sale of each part. lineitem is not partitioned by the part, so all of
-- its 120,515 rows have to be shuffled. We use small batches, to suit so small a table.
CREATE VIEW cheapest AS
SELECT l_partkey, l_extendedprice
FROM (SELECT l_partkey, l_extendedprice,
             RANK() OVER (PARTITION BY l_partkey ORDER BY l_extendedprice) AS place
      FROM lineitem) ranked
WHERE place = 1;
SET shoal_batch_rows = 256;

-- 1. PIPELINES OVERLAP THEIR JOBS
--
-- First come the layers. In the timeline, job 1 starts only when job 2 has ended.
SET shoal_model = 'layered';
SELECT COUNT(*), MAX(l_extendedprice) FROM cheapest;
SET @layered = LAST_QUERY_ID();
SHOW TRACE;

-- Now comes PX. The two jobs run at once, and each worker has a row of its own in the timeline. Dots
-- are its wait for rows, and ">" its wait for room in a channel.
SET shoal_model = 'ob4';
SELECT COUNT(*), MAX(l_extendedprice) FROM cheapest;
SET @px = LAST_QUERY_ID();
SHOW TRACE;

-- Overlap saves time only if there are cores to spare, and your computer may have none. "What if" gives
-- each worker a core: compare "one job at a time" with "the most overlap".

-- 2. PIPELINES NEED LESS MEMORY
--
-- The layers held every shuffled row at once. PX held only what fits in its channels, and would hold
-- no more for a larger table. Both still need memory for the window's sort.
SELECT scheduler, peak_in_flight, peak_memory, bytes_remote FROM sys.queries WHERE query_id IN (@layered, @px);

-- 3. LAYERS PRUNE EXACTLY
--
-- Let us rank the sales by their status instead. It has only two values, so most slices stay empty. The
-- layered scheduler has seen the slices before it starts job 1, and prunes the tasks that have no rows.
SET shoal_model = 'layered';
SELECT COUNT(*) FROM (SELECT RANK() OVER (PARTITION BY l_linestatus ORDER BY l_tax) AS place FROM lineitem) ranked
WHERE place = 1;
SELECT job_id, tasks, pruned_dynamic FROM sys.jobs WHERE query_id = LAST_QUERY_ID();

-- PX starts job 1 before any row exists. So it starts all four workers, and some of them get nothing.
SET shoal_model = 'ob4';
SELECT COUNT(*) FROM (SELECT RANK() OVER (PARTITION BY l_linestatus ORDER BY l_tax) AS place FROM lineitem) ranked
WHERE place = 1;
SELECT task_id, state, rows_in FROM sys.tasks WHERE query_id = LAST_QUERY_ID() AND job_id = 1;

-- 4. LAYERS RETRY ONE TASK
--
-- Now we make attempts fail. A task's inputs are still there when it fails, so only that task runs
-- again, and the others need just one attempt.
SET shoal_task_failure_rate = 0.3;
SET shoal_model = 'layered';
SELECT COUNT(*), MAX(l_extendedprice) FROM cheapest;
SELECT job_id, GROUP_CONCAT(attempts ORDER BY task_id) AS attempts_of_tasks
FROM sys.tasks WHERE query_id = LAST_QUERY_ID() GROUP BY job_id ORDER BY job_id;

-- PX has kept no rows, so when one worker fails, the whole statement starts again. The rate is now the
-- chance of that, so we raise it. Notice that all the workers of a job have to run again.
SET shoal_task_failure_rate = 0.8;
SET shoal_model = 'ob4';
SELECT COUNT(*), MAX(l_extendedprice) FROM cheapest;
SELECT job_id, GROUP_CONCAT(attempts ORDER BY task_id) AS attempts_of_tasks
FROM sys.tasks WHERE query_id = LAST_QUERY_ID() GROUP BY job_id ORDER BY job_id;
