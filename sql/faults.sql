# `shoal --narrate sql/faults.sql` runs this as a lesson.

-- WHEN THINGS GO WRONG
--
-- We will run one query three times: with a stopped server, with a slow server, and with tasks that
-- fail. The query adds up 15,000 orders, which are in 8 partitions on 4 servers. Notice that its
-- answer never changes.

-- quiet
CALL dbgen(0.01);
-- end quiet

-- 1. A SERVER STOPS
--
-- The other servers take over the partitions that server 2 led, so it now leads none.
ALTER SYSTEM STOP SERVER 2;
SELECT server, state, partitions FROM sys.servers;
SELECT COUNT(*), SUM(o_totalprice) FROM orders;

-- When the server starts again, it gets its partitions back.
ALTER SYSTEM START SERVER 2;

-- 2. A SERVER IS SLOW
--
-- Let us make every task on server 1 take 20,000 microseconds longer.
ALTER SYSTEM DELAY SERVER 1 BY 20000;
SELECT COUNT(*), SUM(o_totalprice) FROM orders;
SHOW TRACE;

-- Look at the timeline. Server 1 leads two of the partitions, so it runs two slow tasks, one after
-- the other. They are marked with "!" as stragglers. The other servers finish early and sit idle.
-- A job ends only when its last task does, and no later job can start before then, so one slow
-- server holds up the whole query. "What if" does not show this, since it replays only the tasks'
-- CPU times. Now we remove the delay.
ALTER SYSTEM DELAY SERVER 1 BY 0;

-- 3. TASKS FAIL
--
-- With this setting, about 30% of the attempts to run a task fail.
SET shoal_task_failure_rate = 0.3;
SELECT COUNT(*), SUM(o_totalprice) FROM orders;
SELECT task_id, server, state, attempts FROM sys.tasks WHERE query_id = LAST_QUERY_ID() AND job_id = 1;

-- Notice the attempts column. The scheduler ran each failed task again, so all eight finished, and
-- no row was counted twice. It tries a task up to 10 times.
