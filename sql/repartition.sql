-- What a partition key is worth: one join, before and after its tables are partitioned alike.

-- The TPC-H tables, small. Most have 8 hash partitions, led in turn by the 4 servers.
CALL dbgen(0.01);
SELECT partition_name, server, row_count FROM sys.partitions WHERE table_name = 'orders';

-- Orders lie by their own key and customers by theirs, so rows must move. The reasons say why.
EXPLAIN SELECT c_mktsegment, SUM(o_totalprice) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY 1;
SELECT c_mktsegment, SUM(o_totalprice) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY 1 ORDER BY 1;
SHOW TRACE;

-- Partition the orders by customer instead, and compare the bytes that cross servers.
ALTER TABLE orders DROP PRIMARY KEY, ADD PRIMARY KEY (o_custkey, o_orderkey);
ALTER TABLE orders PARTITION BY HASH(o_custkey) PARTITIONS 8;
SELECT c_mktsegment, SUM(o_totalprice) FROM customer JOIN orders ON o_custkey = c_custkey GROUP BY 1 ORDER BY 1;
SELECT query_id, bytes_remote FROM sys.queries WHERE sql_text LIKE 'SELECT c_mktsegment%';
