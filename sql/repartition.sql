# `shoal --narrate sql/repartition.sql` runs this as a lesson.

-- WHAT A GOOD PARTITION KEY SAVES
--
-- We will run one join twice, before and after its two tables are partitioned alike, and compare
-- the bytes that cross between servers.

-- quiet
CALL dbgen(0.01);
-- end quiet

-- 1. WHERE THE ROWS ARE
--
-- We have made the TPC-H tables at a small size, with 1,500 customers and 15,000 orders. Each of
-- those two tables has 8 hash partitions, which the 4 servers lead in turn. Here is orders:
SELECT partition_name, server, row_count FROM sys.partitions WHERE table_name = 'orders';

-- 2. A JOIN THAT MOVES ROWS
--
-- customer is partitioned by c_custkey, and orders by o_orderkey. So one customer's orders are
-- spread over all the servers, and a join on the customer's key has to move rows.
EXPLAIN SELECT c_mktsegment, SUM(o_totalprice) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY 1 ORDER BY 1;

-- Read the plan from the bottom up. It has three exchanges, and "Reasons" explains each. The HASH
-- exchange brings each customer's orders together, to be added up before the join. The PKEY exchange
-- sends those totals to the partitions of customer. The last exchange gathers the joined results.
-- Now let us run the query.
SELECT c_mktsegment, SUM(o_totalprice) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY 1 ORDER BY 1;
SHOW TRACE;

-- The trace's first line gives the bytes that crossed servers. The REMOTE column under "Jobs" shows
-- that most of them were read by job 2, which adds up each customer's orders.

-- 3. A BETTER PARTITION KEY
--
-- Let us partition orders by customer instead, into the same number of partitions as customer. A
-- primary key must include the partition key, so we change the primary key first.
ALTER TABLE orders DROP PRIMARY KEY, ADD PRIMARY KEY (o_custkey, o_orderkey);
ALTER TABLE orders PARTITION BY HASH(o_custkey) PARTITIONS 8;
SELECT c_mktsegment, SUM(o_totalprice) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY 1 ORDER BY 1;
SELECT query_id, bytes_remote FROM sys.queries WHERE sql_text LIKE 'SELECT c_mktsegment%';

-- The answer is the same, but the second run moved less than 1% of the bytes. Each customer's orders
-- are now on that customer's server, so this is a partition-wise join. Only each task's five sums
-- move.
--
-- The new key has a price: lineitem is partitioned by its order's key, so a join of orders to
-- lineitem now has to move rows. `shoal advise` weighs such choices over a whole workload.
