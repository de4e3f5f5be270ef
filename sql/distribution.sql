-- One join under each distribution, and the bytes that each sends across servers.

CALL dbgen(0.01);
SET shoal_runtime_filters = 0;

SELECT /*+ leading(c o) pq_distribute(o none partition) */ MAX(c_acctbal - o_totalprice) FROM customer c JOIN orders o ON c_custkey = o_custkey;
SELECT /*+ leading(c o) pq_distribute(o broadcast none) */ MAX(c_acctbal - o_totalprice) FROM customer c JOIN orders o ON c_custkey = o_custkey;
SELECT /*+ leading(c o) pq_distribute(o hash hash) */ MAX(c_acctbal - o_totalprice) FROM customer c JOIN orders o ON c_custkey = o_custkey;
SELECT /*+ leading(c o) pq_distribute(o local local) */ MAX(c_acctbal - o_totalprice) FROM customer c JOIN orders o ON c_custkey = o_custkey;

SELECT REGEXP_SUBSTR(sql_text, 'pq_distribute[^)]*.') AS hint, bytes_remote FROM sys.queries;

-- A partition-wise join needs both tables partitioned by the join's key. This hint cannot be obeyed.
SELECT /*+ pq_distribute(o none none) */ COUNT(*) FROM customer c JOIN orders o ON c_custkey = o_custkey;
SHOW WARNINGS;
