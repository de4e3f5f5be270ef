-- What the scheduler does when things go wrong. The answer never changes.

CALL dbgen(0.01);

-- A stopped server's partitions get other leaders, and return when it starts.
ALTER SYSTEM STOP SERVER 2;
SELECT * FROM sys.servers;
SELECT COUNT(*), SUM(o_totalprice) FROM orders;
ALTER SYSTEM START SERVER 2;

-- A slow server holds up the whole job, as the next cannot start until all of its tasks end.
ALTER SYSTEM DELAY SERVER 1 BY 20000;
SELECT COUNT(*), SUM(o_totalprice) FROM orders;
SHOW TRACE;
ALTER SYSTEM DELAY SERVER 1 BY 0;

-- A task that fails is tried again.
SET shoal_task_failure_rate = 0.3;
SELECT COUNT(*), SUM(o_totalprice) FROM orders;
SELECT task_id, server, state, attempts FROM sys.tasks WHERE query_id = LAST_QUERY_ID() AND job_id = 1;
