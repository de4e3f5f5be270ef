# `shoal --narrate sql/pruning.sql` runs this as a lesson.

-- WHICH FILTERS PRUNE PARTITIONS
--
-- The planner leaves out any partition that cannot hold a row that passes the query's filters. This
-- is static pruning. Here is a table that is partitioned by date, with one row in each partition.
CREATE TABLE events (id INT, created DATETIME) PARTITION BY RANGE(TO_DAYS(created)) (
  PARTITION january VALUES LESS THAN (TO_DAYS('2025-02-01')),
  PARTITION february VALUES LESS THAN (TO_DAYS('2025-03-01')),
  PARTITION later VALUES LESS THAN MAXVALUE
);

-- quiet
INSERT INTO events VALUES (1, '2025-01-05 10:00:00'), (2, '2025-02-14 09:30:00'), (3, '2025-06-01 00:00:00');
-- end quiet

-- 1. A FILTER THAT PRUNES
--
-- A later time never has an earlier date, so this filter selects one range of the column. The
-- planner turns that into a range of the partition key, TO_DAYS(created).
EXPLAIN SELECT * FROM events WHERE DATE(created) = '2025-02-14';

-- Notice the last reason: the scan reads only february, so its job has one task. (The scan's details
-- call it p1, by its position.) The reason also warns that OceanBase would read every partition. To
-- prune there too, filter on the column itself, as in
-- created >= '2025-02-14' AND created < '2025-02-15'.

-- 2. A FILTER THAT DOES NOT
--
-- The hour 9 comes round every day, so a row that passes this filter could be in any partition.
EXPLAIN SELECT * FROM events WHERE HOUR(created) = 9;

-- Now the scan reads all three partitions, and its job has three tasks. docs/partitioning.md lists
-- the filters that prune.
