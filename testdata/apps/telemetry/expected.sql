-- The best design for the telemetry service on 4 servers. Run it after dump.sql.

-- readings is nearly all the data, and its rows are deleted after a week. With a partition for each day,
-- the purge reads only the expired day, and can become DROP PARTITION. RANGE alone would send every new
-- row to one server, so each day is hashed by device, which uploads and dashboards both give. The
-- runner-up is HASH (device_id) alone, under which the purge deletes row by row in every partition.
--
-- The primary key has both columns already. The index on taken_at stays local, since a global one would
-- make uploads two-phase, and be rebuilt at each DROP PARTITION. A daily job must add the days to come.
-- The table is in no group: no transaction writes it with another, and its first level matches none.
ALTER TABLE readings PARTITION BY RANGE COLUMNS (taken_at) SUBPARTITION BY HASH (device_id) SUBPARTITIONS 4 (
  PARTITION p20261223 VALUES LESS THAN ('2026-12-24 00:00:00'),
  PARTITION p20261224 VALUES LESS THAN ('2026-12-25 00:00:00'),
  PARTITION p20261225 VALUES LESS THAN ('2026-12-26 00:00:00'),
  PARTITION p20261226 VALUES LESS THAN ('2026-12-27 00:00:00'),
  PARTITION p20261227 VALUES LESS THAN ('2026-12-28 00:00:00'),
  PARTITION p20261228 VALUES LESS THAN ('2026-12-29 00:00:00'),
  PARTITION p20261229 VALUES LESS THAN ('2026-12-30 00:00:00'),
  PARTITION p20261230 VALUES LESS THAN ('2026-12-31 00:00:00'),
  PARTITION p20261231 VALUES LESS THAN ('2027-01-01 00:00:00'),
  PARTITION p20270101 VALUES LESS THAN ('2027-01-02 00:00:00'),
  PARTITION p20270102 VALUES LESS THAN ('2027-01-03 00:00:00'),
  PARTITION p20270103 VALUES LESS THAN ('2027-01-04 00:00:00')
);

-- Every heartbeat updates devices by id, so it is neither left whole nor duplicated. A device that
-- connects has only its serial number, whose index must be global to stay unique. The log never writes it.
CREATE UNIQUE INDEX serial_global ON devices (serial) GLOBAL PARTITION BY KEY (serial) PARTITIONS 8;
DROP INDEX serial ON devices;
ALTER TABLE devices PARTITION BY HASH (id) PARTITIONS 8;

-- Raising or clearing an alert also updates its device, and the list of open alerts joins the two. So
-- they share a key and a group. Alerts are never deleted, and need no RANGE. The index on cleared_at stays
-- local: a global one would make those writes two-phase, and the open alerts are on all servers anyway.
-- Any multiple of 4 partitions would do.
ALTER TABLE alerts PARTITION BY HASH (device_id) PARTITIONS 8;

CREATE TABLEGROUP by_device SHARDING = 'ADAPTIVE';
ALTER TABLEGROUP by_device ADD devices, alerts;

-- rules is joined to devices and to alerts, and is never written.
ALTER TABLE rules DUPLICATE_SCOPE = 'cluster';
