-- Every type, with names and values that a careless copy would change.
CREATE DATABASE `odd ``db`;
USE `odd ``db`;

CREATE TABLE `select ``it's`` 表` (
  `id` INT AUTO_INCREMENT PRIMARY KEY,
  `a b` TINYINT, `a``b` SMALLINT UNSIGNED, `a'b` MEDIUMINT, `a"b` INT(6) ZEROFILL,
  `a;b` BIGINT, `a\b` BIGINT UNSIGNED, `order` DECIMAL(65, 30), `-- x` DECIMAL(5, 0),
  `/* f */` FLOAT, `f2` FLOAT(7, 2), `双` DOUBLE, `bit` BIT(1), `bits` BIT(64),
  `c` CHAR(4), `v` VARCHAR(40) DEFAULT 'it''s \\ ;' COMMENT 'a ''note''; \\', `vb` VARCHAR(9) COLLATE utf8mb4_bin,
  `t` TEXT, `lt` LONGTEXT, `b` BINARY(3), `vbin` VARBINARY(9), `blob` BLOB,
  `e` ENUM('2', '1', 'it''s', ''), `s` SET('a', 'b c', 'd'), `j` JSON,
  `d` DATE, `dt` DATETIME(6), `ts` TIMESTAMP(3) NULL DEFAULT '2020-02-02 02:02:02', `tm` TIME(6), `y` YEAR,
  `twice` INT GENERATED ALWAYS AS (`a b` * 2) VIRTUAL, `kept` INT GENERATED ALWAYS AS (`a b` + 1) STORED,
  KEY `k``ey` (`v`(5), `d`),
  CONSTRAINT `in range` CHECK (`a b` <> 99)
) COMMENT 'TABLEGROUP = ''not one''' PARTITION BY KEY(`id`) PARTITIONS 3;

SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO';
INSERT INTO `select ``it's`` 表` VALUES
  (0, -128, 0, -8388608, 0, -9223372036854775808, 0,
   -99999999999999999999999999999999999.999999999999999999999999999999, -99999,
   -3.402823e38, -99999.99, -1.7976931348623157e308, 0, 0,
   '', '', '', '', '', '', '', '', '', '', 'null',
   '1000-01-01', '1000-01-01 00:00:00', '1970-01-02 00:00:00', '-838:59:59', 0, DEFAULT, DEFAULT),
  (1, 127, 65535, 8388607, 4294967295, 9223372036854775807, 18446744073709551615,
   0.000000000000000000000000000001, 99999,
   1.2345678, 0.1, 0.30000000000000004e0, 1, 18446744073709551615,
   ' a', 'NULL', 'a ', 'one\r\ntwo;\n-- three\t\0\Z\\%_\'"', '😀 表 é', x'00ff27', x'5c00', x'0d0a1a80275c', '1', 'a,b c',
   '{"a": [1, 1.0, 1e30, 18446744073709551615, null], "q\\"\\\\": "\\n\'😀"}',
   '9999-12-31', '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07.999', '838:59:59', 2155, DEFAULT, DEFAULT),
  (2, 0, 1, 0, 42, 0, 1, 0, 0, 16777217, 1, 2.2250738585072014e-308, 0, 48,
   '\\', '\\N', '\'', '/*! x */', 'DELIMITER $$', 'abc', '0x41', 'text', 'it''s', 'd', '"5"',
   '2024-02-29', '2024-02-29 12:00:00.000001', '2024-03-10 02:30:00', '-00:00:00.5', 1901, DEFAULT, DEFAULT);
INSERT INTO `select ``it's`` 表` (`id`, `v`, `ts`) VALUES (7, NULL, NULL);
INSERT INTO `select ``it's`` 表` (`id`) VALUES (8);

CREATE TABLE `parts` (`k` INT, `name` VARCHAR(9))
PARTITION BY LIST COLUMNS (`name`) SUBPARTITION BY HASH(`k`) SUBPARTITIONS 2
(PARTITION `it's` VALUES IN ('it''s', 'a\\b'), PARTITION `the rest` VALUES IN (DEFAULT));
INSERT INTO `parts` VALUES (1, 'it''s'), (1, 'it''s'), (2, 'a\\b'), (NULL, NULL), (-3, 'x');

CREATE TABLE `empty` (`day` DATE) PARTITION BY RANGE (YEAR(`day`))
(PARTITION `old` VALUES LESS THAN (2000), PARTITION `new` VALUES LESS THAN MAXVALUE);

-- The view that is listed first reads the other.
CREATE VIEW `z view` (`the key`) AS SELECT `k` FROM `parts` WHERE `name` <> 'x';
CREATE VIEW `a view` AS SELECT SUM(`the key`) AS `sum` FROM `z view`;
