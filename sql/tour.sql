-- A tour of shoal. Run it with `shoal -v sql/tour.sql`, which shows each statement before its result.

-- The TPC-H tables, small. Most have 8 hash partitions, led in turn by the 4 servers.
CALL dbgen(0.01);
SELECT partition_name, server, row_count FROM sys.partitions WHERE table_name = 'orders';

-- A filter on the partition key leaves one partition to read.
EXPLAIN SELECT o_totalprice FROM orders WHERE o_orderkey = 1027;

-- Orders and line items are partitioned alike, so each task joins its own pair of partitions.
SELECT o_orderpriority, SUM(l_quantity) AS quantity
FROM orders JOIN lineitem ON l_orderkey = o_orderkey
GROUP BY o_orderpriority ORDER BY o_orderpriority;
SELECT job_id, task_id, server, inputs, rows_in, bytes_remote FROM sys.tasks WHERE query_id = LAST_QUERY_ID();

-- Customers are partitioned by another key, so rows must move. The reasons say why, and at what cost.
EXPLAIN SELECT c_mktsegment, COUNT(*) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY c_mktsegment;
SELECT c_mktsegment, COUNT(*) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY c_mktsegment ORDER BY 1;
SHOW TRACE;

-- Partition the orders by customer instead, and compare the bytes that cross servers.
ALTER TABLE orders DROP PRIMARY KEY, ADD PRIMARY KEY (o_custkey, o_orderkey) PARTITION BY HASH(o_custkey) PARTITIONS 8;
SELECT c_mktsegment, COUNT(*) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY c_mktsegment ORDER BY 1;
SELECT query_id, bytes_remote FROM sys.queries WHERE sql_text LIKE 'SELECT c_mktsegment%';
