-- create database
CREATE DATABASE IF NOT EXISTS `db`;

-- drop database
DROP DATABASE IF EXISTS `db` FORCE;

-- floors of all items
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `dim`, `ord`, `load_id` FROM `db`.`p_floors` WHERE `item` = -1;

-- copy floors
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` >= 0;

-- copy attrs
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `ord`, `body` FROM `db`.`p_attrs`;

-- state
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `kind`, `id`, `turn`, `stamp`, `body` FROM `db`.`p_journal` WHERE `kind` > 0
UNION ALL SELECT 0, COUNT(*), 0, 0, '' FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3;

-- samples
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ COUNT(*) FROM `db`.`p_counts`;

-- staged loads
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ DISTINCT `load_id` FROM `db`.`p_staged`;

-- time
SELECT UNIX_TIMESTAMP(NOW(3));

-- release
SELECT @@version_comment;

-- workload groups
SHOW WORKLOAD GROUPS;

-- create roster_claims
CREATE TABLE IF NOT EXISTS `db`.`roster_claims` (
  `name` VARCHAR(2048) NOT NULL,
  `number` BIGINT NOT NULL,
  `token` VARCHAR(32) NOT NULL,
  `turn` BIGINT NOT NULL,
  `renewed` BIGINT NOT NULL,
  `holder` VARCHAR(512) NOT NULL
) UNIQUE KEY(`name`, `number`, `token`) DISTRIBUTED BY HASH(`name`) BUCKETS 1
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "turn");

-- create roster_stores
CREATE TABLE IF NOT EXISTS `db`.`roster_stores` (
  `name` VARCHAR(512) NOT NULL,
  `turn` BIGINT NOT NULL,
  `format` INT NOT NULL,
  `prefix` VARCHAR(64) NOT NULL
) UNIQUE KEY(`name`) DISTRIBUTED BY HASH(`name`) BUCKETS 1
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "turn");

-- create staged
CREATE TABLE IF NOT EXISTS `db`.`p_staged` (
  `load_id` BIGINT NOT NULL,
  `kind` TINYINT NOT NULL,
  `item` BIGINT NOT NULL,
  `member` BIGINT NOT NULL,
  `dim` VARCHAR(1100) NOT NULL,
  `seq` BIGINT NOT NULL,
  `tie` BIGINT NOT NULL,
  `body` STRING NOT NULL
) DUPLICATE KEY(`load_id`, `kind`, `item`, `member`) DISTRIBUTED BY HASH(`item`, `member`) BUCKETS 8
PROPERTIES ("replication_num" = "3");

-- create members
CREATE TABLE IF NOT EXISTS `db`.`p_members` (
  `item` BIGINT NOT NULL,
  `member` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `ord` LARGEINT NOT NULL,
  `removed` TINYINT NOT NULL,
  `load_id` BIGINT NOT NULL,
  INDEX `by_load` (`load_id`) USING INVERTED
) UNIQUE KEY(`item`, `member`, `dim`) DISTRIBUTED BY HASH(`item`, `member`) BUCKETS 32
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "ord");

-- create floors
CREATE TABLE IF NOT EXISTS `db`.`p_floors` (
  `item` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `ord` LARGEINT NOT NULL,
  `load_id` BIGINT NOT NULL
) UNIQUE KEY(`item`, `dim`) DISTRIBUTED BY HASH(`item`) BUCKETS 2
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "ord");

-- create attrs
CREATE TABLE IF NOT EXISTS `db`.`p_attrs` (
  `item` BIGINT NOT NULL,
  `digest` BIGINT NOT NULL,
  `ord` LARGEINT NOT NULL,
  `load_id` BIGINT NOT NULL,
  `body` STRING NOT NULL
) UNIQUE KEY(`item`, `digest`) DISTRIBUTED BY HASH(`item`) BUCKETS 2
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "ord");

-- create names
CREATE TABLE IF NOT EXISTS `db`.`p_names` (
  `id` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `load_id` BIGINT NOT NULL,
  `body` STRING NOT NULL,
  INDEX `by_load` (`load_id`) USING INVERTED
) UNIQUE KEY(`id`, `dim`) DISTRIBUTED BY HASH(`id`) BUCKETS 8
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "load_id");

-- create counts
CREATE TABLE IF NOT EXISTS `db`.`p_counts` (
  `item` BIGINT NOT NULL,
  `member` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `load_id` BIGINT NOT NULL
) UNIQUE KEY(`item`, `member`, `dim`) DISTRIBUTED BY HASH(`item`) BUCKETS 2
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "load_id");

-- create records
CREATE TABLE IF NOT EXISTS `db`.`p_records` (
  `position` BIGINT NOT NULL,
  `load_id` BIGINT NOT NULL,
  `piece` INT NOT NULL,
  `source` VARCHAR(1100) NOT NULL,
  `body` STRING NOT NULL
) UNIQUE KEY(`position`, `load_id`, `piece`, `source`) DISTRIBUTED BY HASH(`position`) BUCKETS 1
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true");

-- create journal
CREATE TABLE IF NOT EXISTS `db`.`p_journal` (
  `kind` TINYINT NOT NULL,
  `id` BIGINT NOT NULL,
  `turn` LARGEINT NOT NULL,
  `stamp` BIGINT NOT NULL,
  `body` STRING NOT NULL
) UNIQUE KEY(`kind`, `id`) DISTRIBUTED BY HASH(`kind`) BUCKETS 1
PROPERTIES ("replication_num" = "3", "enable_unique_key_merge_on_write" = "true", "function_column.sequence_col" = "turn");

-- drop table
DROP TABLE IF EXISTS `db`.`p_members` FORCE;

-- claims
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `number`, `token`, `turn`, `renewed`, `holder` FROM `db`.`roster_claims` WHERE `name` = 'a name';

-- store
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `turn`, `format`, `prefix` FROM `db`.`roster_stores` WHERE `name` = 'a name';

-- databases
SELECT `SCHEMA_NAME` FROM `information_schema`.`schemata` WHERE `SCHEMA_NAME` = 'a name';

-- tables
SELECT `TABLE_NAME` FROM `information_schema`.`tables` WHERE `TABLE_SCHEMA` = 'a name';

-- sleep
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ SLEEP(8);

-- drop entries
DELETE FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` = 3 AND `stamp` < 8;

-- drop accounts
DELETE FROM `db`.`p_journal` WHERE `kind` = 2 AND `id` < 8;

-- kill
KILL QUERY "roster_TRACE";

-- drop claims
DELETE FROM `db`.`roster_claims` WHERE `name` = 'a name' AND `turn` = 4611686018427387904 AND `number` < 9;

-- records
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `position`, `load_id`, `body` FROM `db`.`p_records`
WHERE `position` >= 1 AND `source` = 'topic' ORDER BY `position`, `load_id`, `piece`;

-- outside file
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ * FROM s3('format' = 'orc', 'uri' = 's3://bucket/table/000000_0');

-- phases
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id`, `turn` FROM `db`.`p_journal` WHERE `kind` = 0 AND `id` IN (7, 8);

-- drop outranked attrs
INSERT INTO `db`.`p_attrs` WITH LABEL `a_label` (`item`, `digest`, `ord`, `load_id`, `body`, `__DORIS_DELETE_SIGN__`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `a`.`item`, `a`.`digest`, `a`.`ord`, `a`.`load_id`, '', 1 FROM `db`.`p_attrs` `a`
JOIN (SELECT `item`, MAX(`ord`) AS `ord` FROM `db`.`p_attrs`
  WHERE `item` IN (SELECT `item` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 3) GROUP BY `item`) `w`
ON `w`.`item` = `a`.`item` WHERE `a`.`ord` < `w`.`ord`;

-- drop staged
DELETE FROM `db`.`p_staged` WHERE `load_id` IN (7, 8);

-- unexported entries
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id`, `turn`, `stamp`, '' FROM `db`.`p_journal`
WHERE `kind` = 0 AND `turn` < 3 ORDER BY `id`;

-- unexported entries
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id`, `turn`, `stamp`, `body` FROM `db`.`p_journal`
WHERE `kind` = 0 AND `turn` < 3 ORDER BY `id` LIMIT 1000;

-- loads since
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND (`turn` < 3 OR `stamp` > 5) ORDER BY `id` LIMIT 1001;

-- loads since
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND (`turn` < 3 OR `stamp` > 5) AND `id` NOT IN (7, 8) ORDER BY `id` LIMIT 1001;

-- whole sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`dim`, 1, bitmap_to_base64(bitmap_agg(`r`.`member`))
FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 2 AND 8 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6) `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
WHERE `r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0)
GROUP BY `r`.`item`, `r`.`dim`;

-- extent
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ MIN(`item`), MAX(`item`), MIN(`dim`), MAX(`dim`), MIN(`member`), MAX(`member`) FROM (
  SELECT `item`, `member`, `dim` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_members` WHERE `item` BETWEEN 2 AND 8 UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6) `r`;

-- whole sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`dim`, 1, bitmap_to_base64(bitmap_agg(`r`.`member`))
FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` IN (1, 9) AND `dim` = 'geo') `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
WHERE `r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0)
GROUP BY `r`.`item`, `r`.`dim`;

-- whole sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`dim`, 1, bitmap_to_base64(bitmap_agg(`r`.`member`))
FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8) `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
WHERE `r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0)
GROUP BY `r`.`item`, `r`.`dim`;

-- first live member
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`member` FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8) `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
WHERE `r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0) LIMIT 1;

-- copy members
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `member`, `dim`, `ord` FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8) `r`;

-- counts
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, bitmap_to_base64(bitmap_agg(`sample`)) FROM (
  SELECT `item`, `dim`, IF(`member` >= 0 AND (`item` % 527 + `member` % 527) % 527 = 0, `member`, NULL) AS `sample` FROM `db`.`p_counts` WHERE `item` BETWEEN 1 AND 8
) `c` GROUP BY `item`, `dim` ORDER BY `item`, `dim`;

-- attrs
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `t`.`item`, `a`.`ord`, `d`.`ord`, `a`.`body` FROM (SELECT DISTINCT `item` FROM (
  SELECT `item` FROM `db`.`p_attrs` WHERE `item` BETWEEN 1 AND 8) `u`) `t`
LEFT JOIN (SELECT `item`, `ord`, `body` FROM `db`.`p_attrs` WHERE `item` BETWEEN 1 AND 8) `a` ON `a`.`item` = `t`.`item`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `t`.`item`
ORDER BY `t`.`item`;

-- names
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id`, `body` FROM `db`.`p_names` WHERE `id` BETWEEN 1 AND 8 AND `dim` = '' ORDER BY `id`;

-- touched sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, `live`, bitmap_to_base64(bitmap_agg(`member`)) FROM (
SELECT `r`.`item`, `r`.`dim`, `r`.`member`, IF(`r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0), 1, 0) AS `live`
FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 AND `load_id` IN (7, 8)
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` NOT IN (7, 8)) UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' AND `load_id` IN (7, 8)
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` NOT IN (7, 8)) UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 2 AND 8 AND `load_id` IN (7, 8)
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 2 AND 8 AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` NOT IN (7, 8)) UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' AND `load_id` IN (7, 8)
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` NOT IN (7, 8)) UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6 AND `load_id` IN (7, 8)
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6 AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` NOT IN (7, 8))) `r`
JOIN (SELECT DISTINCT `item`, `member`, `dim` FROM (
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` > 'geo' UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 2 AND 8 UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` < 'sku' UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6) `s`) `k` ON `k`.`item` = `r`.`item` AND `k`.`member` = `r`.`member` AND `k`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
) `m` GROUP BY `item`, `dim`, `live`;

-- covered sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ DISTINCT `item`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` IN (1, 2) AND `item` BETWEEN 1 AND 9;

-- extent
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ MIN(`item`), MAX(`item`), MIN(`dim`), MAX(`dim`), MIN(`member`), MAX(`member`) FROM (
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` > 'geo' UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 2 AND 8 UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` < 'sku' UNION ALL
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6) `r`;

-- counts
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, bitmap_to_base64(bitmap_agg(`sample`)) FROM (
  SELECT `item`, `dim`, IF(`member` >= 0 AND (`item` % 527 + `member` % 527) % 527 = 0, `member`, NULL) AS `sample` FROM `db`.`p_counts` WHERE `item` BETWEEN 1 AND 9
  AND `item` IN (SELECT `item` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` IN (1, 2) AND `item` BETWEEN 1 AND 9)
  UNION ALL SELECT `item`, `dim`, NULL FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` IN (1, 2) AND `item` BETWEEN 1 AND 9
  UNION ALL SELECT `item`, `dim`, IF((`item` % 527 + `member` % 527) % 527 = 0, `member`, NULL) FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 1 AND 9
) `c` GROUP BY `item`, `dim` ORDER BY `item`, `dim`;

-- attrs
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `t`.`item`, `a`.`ord`, `d`.`ord`, `a`.`body` FROM (SELECT DISTINCT `item` FROM (
  SELECT `item` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 3 AND `item` BETWEEN 1 AND 9
  UNION ALL SELECT `item` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` IN (1, 2) AND `item` BETWEEN 1 AND 9 AND `dim` = '') `u`) `t`
LEFT JOIN (SELECT `item`, `ord`, `body` FROM `db`.`p_attrs` WHERE `item` BETWEEN 1 AND 9) `a` ON `a`.`item` = `t`.`item`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9 AND `dim` = '') `d` ON `d`.`item` = `t`.`item`
ORDER BY `t`.`item`;

-- names
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ DISTINCT `item`, `body` FROM `db`.`p_staged`
WHERE `load_id` IN (7, 8) AND `kind` = 4 AND `item` BETWEEN 1 AND 9 AND `dim` = '' ORDER BY `item`;

-- touched sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, `live`, bitmap_to_base64(bitmap_agg(`member`)) FROM (
SELECT `r`.`item`, `r`.`dim`, `r`.`member`, IF(`r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0), 1, 0) AS `live`
FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8 AND `load_id` >= 7
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8 AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` < 7)) `r`
JOIN (SELECT DISTINCT `item`, `member`, `dim` FROM (
  SELECT `item`, `member`, `dim` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` = 0 AND `item` BETWEEN 1 AND 8) `s`) `k` ON `k`.`item` = `r`.`item` AND `k`.`member` = `r`.`member` AND `k`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
) `m` GROUP BY `item`, `dim`, `live`;

-- touched sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, `live`, bitmap_to_base64(bitmap_agg(`member`)) FROM (
SELECT `r`.`item`, `r`.`dim`, `r`.`member`, IF(`r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0), 1, 0) AS `live`
FROM (
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8 AND `load_id` >= 7 AND `load_id` NOT IN (7, 8)
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8 AND `load_id` IN (SELECT `id` FROM `db`.`p_journal` WHERE `kind` = 0 AND `turn` < 3 AND `id` < 7 AND `id` NOT IN (7, 8))) `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
) `m` GROUP BY `item`, `dim`, `live`;

-- covered sets
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ DISTINCT `item`, `dim` FROM `db`.`p_floors` WHERE `load_id` >= 7 AND `load_id` NOT IN (7, 8) AND `item` BETWEEN 1 AND 8;

-- counts
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, bitmap_to_base64(bitmap_agg(`sample`)) FROM (
  SELECT `item`, `dim`, IF(`member` >= 0 AND (`item` % 527 + `member` % 527) % 527 = 0, `member`, NULL) AS `sample` FROM `db`.`p_counts` WHERE `item` BETWEEN 1 AND 8
  AND `item` IN (SELECT `item` FROM `db`.`p_floors` WHERE `load_id` >= 7 AND `load_id` NOT IN (7, 8) AND `item` BETWEEN 1 AND 8)
  UNION ALL SELECT `item`, `dim`, NULL FROM `db`.`p_floors` WHERE `load_id` >= 7 AND `load_id` NOT IN (7, 8) AND `item` BETWEEN 1 AND 8
  UNION ALL SELECT `item`, `dim`, IF((`item` % 527 + `member` % 527) % 527 = 0, `member`, NULL) FROM `db`.`p_members` WHERE `load_id` >= 7 AND `load_id` NOT IN (7, 8) AND `item` BETWEEN 1 AND 8
) `c` GROUP BY `item`, `dim` ORDER BY `item`, `dim`;

-- attrs
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `t`.`item`, `a`.`ord`, `d`.`ord`, `a`.`body` FROM (SELECT DISTINCT `item` FROM (
  SELECT `item` FROM `db`.`p_attrs` WHERE `load_id` >= 7 AND `load_id` NOT IN (7, 8) AND `item` BETWEEN 1 AND 8
  UNION ALL SELECT `item` FROM `db`.`p_floors` WHERE `load_id` >= 7 AND `load_id` NOT IN (7, 8) AND `item` BETWEEN 1 AND 8 AND `dim` = '') `u`) `t`
LEFT JOIN (SELECT `item`, `ord`, `body` FROM `db`.`p_attrs` WHERE `item` BETWEEN 1 AND 8) `a` ON `a`.`item` = `t`.`item`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `t`.`item`
ORDER BY `t`.`item`;

-- names
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `id`, `body` FROM `db`.`p_names` WHERE `id` BETWEEN 1 AND 8 AND `dim` = '' AND `load_id` >= 7 AND `load_id` NOT IN (7, 8) ORDER BY `id`;

-- deletes
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = ''
ORDER BY `item` LIMIT 1000;

-- deletes
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '' AND `item` IN (SELECT `item` FROM `db`.`p_staged` WHERE `load_id` IN (7, 8) AND `kind` IN (1, 2) AND `item` BETWEEN 1 AND 8 AND `dim` = '')
ORDER BY `item` LIMIT 1000;

-- big items
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item` FROM `db`.`p_counts` WHERE `item` IN (1, 9) GROUP BY `item` HAVING COUNT(*) > 256;

-- drop counts of removals
INSERT INTO `db`.`p_counts` WITH LABEL `a_label` (`item`, `member`, `dim`, `load_id`, `__DORIS_DELETE_SIGN__`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `member`, `dim`, `load_id`, 1 FROM (
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 2 AND 8 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7) `r` WHERE (`item` % 31 + `member` % 31) % 31 = 0;

-- drop removals
INSERT INTO `db`.`p_members` WITH LABEL `a_label` (`item`, `member`, `dim`, `ord`, `removed`, `load_id`, `__DORIS_DELETE_SIGN__`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`member`, `r`.`dim`, `r`.`ord`, 1, `r`.`load_id`, 1 FROM (
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 2 AND 8 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7) `r`
LEFT JOIN (SELECT `e`.`item`, MIN(`e`.`member`) AS `member` FROM (
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo' AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 2 AND 8 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku' AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7 UNION ALL
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM `db`.`p_members`
  WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6 AND `removed` = 1 AND `ord` < 92233720368547758080 AND `load_id` < 7) `e`
  JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9 AND `dim` = '') `d` ON `d`.`item` = `e`.`item`
  WHERE `e`.`ord` > `d`.`ord` GROUP BY `e`.`item`) `w` ON `w`.`item` = `r`.`item`
WHERE `r`.`member` <> COALESCE(`w`.`member`, -1);

-- outlived deletes
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item` FROM (
  SELECT `item`, `ord` - `removed` AS `ord` FROM `db`.`p_members` WHERE `item` IN (1, 9) AND `ord` >= 92233720368547758083
  UNION ALL SELECT `item`, `ord` FROM `db`.`p_attrs` WHERE `item` IN (1, 9)) `r`
JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` IN (1, 9) AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= `d`.`ord` GROUP BY `r`.`item`;

-- outlived deletes
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item` FROM (
  SELECT `item`, `ord` - `removed` AS `ord` FROM `db`.`p_members` WHERE `item` IN (1) AND `ord` >= 92233720368547758083
  UNION ALL SELECT `item`, `ord` FROM `db`.`p_attrs` WHERE `item` IN (1)) `r`
JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` IN (1) AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= `d`.`ord` LIMIT 1;

-- staged name clash
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `o`.`item`, `o`.`body`, `s`.`body`
FROM (SELECT `item`, `dim`, `body` FROM `db`.`p_staged` WHERE `kind` = 4) `o`
JOIN (SELECT DISTINCT `item`, `dim`, `body` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 4) `s` ON `s`.`item` = `o`.`item` AND `s`.`dim` = `o`.`dim`
WHERE `s`.`body` <> `o`.`body` LIMIT 1;

-- stored name clash
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `o`.`id`, `o`.`body`, `s`.`body` FROM `db`.`p_names` `o`
JOIN (SELECT DISTINCT `item`, `dim`, `body` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 4) `s` ON `s`.`item` = `o`.`id` AND `s`.`dim` = `o`.`dim`
WHERE `s`.`body` <> `o`.`body` LIMIT 1;

-- cover mentioned items
INSERT INTO `db`.`p_staged` WITH LABEL `a_label` (`load_id`, `kind`, `item`, `member`, `dim`, `seq`, `tie`, `body`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ 7, 2, `i`.`item`, 0, `d`.`dim`, `d`.`seq`, `d`.`tie`, ''
FROM (SELECT DISTINCT `item` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` IN (0, 6)) `i`
CROSS JOIN (SELECT DISTINCT `dim`, `seq`, `tie` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 7) `d`;

-- enter names
INSERT INTO `db`.`p_names` WITH LABEL `a_label` (`id`, `dim`, `load_id`, `body`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, `load_id`, `body` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 4;

-- enter counts
INSERT INTO `db`.`p_counts` WITH LABEL `a_label` (`item`, `member`, `dim`, `load_id`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ DISTINCT `item`, IF((`item` % 31 + `member` % 31) % 31 = 0, `member`, -1), `dim`, `load_id` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0;

-- enter members
INSERT INTO `db`.`p_members` WITH LABEL `a_label` (`item`, `member`, `dim`, `ord`, `removed`, `load_id`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `member`, `dim`, `ord`, IF(`ord` % 2 = 0, 0, 1), 7 FROM (
  SELECT `item`, `member`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 UNION ALL
  SELECT `item`, `member`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` > 'geo' UNION ALL
  SELECT `item`, `member`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 2 AND 8 UNION ALL
  SELECT `item`, `member`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` < 'sku' UNION ALL
  SELECT `item`, `member`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6) `r`;

-- enter attrs
INSERT INTO `db`.`p_attrs` WITH LABEL `a_label` (`item`, `digest`, `ord`, `load_id`, `body`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`member`, `r`.`ord`, 7, `r`.`body`
FROM (SELECT `item`, `member`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord`, `body` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 3) `r`
LEFT JOIN (SELECT `item`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `dim` = '' GROUP BY `item`) `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= COALESCE(`d`.`ord`, 0);

-- enter floors
INSERT INTO `db`.`p_floors` WITH LABEL `a_label` (`item`, `dim`, `ord`, `load_id`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0), `load_id`
FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` IN (1, 2);

-- enter records
INSERT INTO `db`.`p_records` WITH LABEL `a_label` (`position`, `load_id`, `piece`, `source`, `body`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, IF(`body` = '', 0, `load_id`), `member`, `dim`, `body` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 5;

-- enter stamped members
INSERT INTO `db`.`p_members` WITH LABEL `a_label` (`item`, `member`, `dim`, `ord`, `removed`, `load_id`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`member`, `r`.`dim`,
  IF(`r`.`ord` % 2 = 0, 92233720368547758082, LEAST(`r`.`ord`, 92233720368547758083)), IF(`r`.`ord` % 2 = 0, 0, 1), 7
FROM (SELECT `item`, `member`, `dim`, MAX(`ord`) AS `ord` FROM (
  SELECT `item`, `member`, `dim`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 1 AND 8) `s` GROUP BY `item`, `member`, `dim`) `r`
LEFT JOIN (SELECT `item`, `dim`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 GROUP BY `item`, `dim`) `f`
  ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `dim` = '' GROUP BY `item`) `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0);

-- enter floors
INSERT INTO `db`.`p_floors` WITH LABEL `a_label` (`item`, `dim`, `ord`, `load_id`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, `dim`, LEAST(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0), 92233720368547758082), `load_id`
FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` IN (1, 2) AND `dim` = '';

-- enter attrs
INSERT INTO `db`.`p_attrs` WITH LABEL `a_label` (`item`, `digest`, `ord`, `load_id`, `body`)
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `r`.`item`, `r`.`member`, `r`.`ord`, 7, `r`.`body`
FROM (SELECT `item`, `member`, CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) AS `ord`, `body` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 3 AND `dim` = 'paused') `r`
LEFT JOIN (SELECT `item`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `dim` = '' GROUP BY `item`) `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= COALESCE(`d`.`ord`, 0);

-- preview
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, SUM(IF(`after` > `before`, 1, 0)), SUM(IF(`after` < `before`, 1, 0)), MAX(LEAST(`after`, `before`)) FROM (
SELECT `item`, IF(`old` % 2 = 0 AND `old` >= `old_floor`, 1, 0) AS `before`,
  IF(GREATEST(`old`, `new`) % 2 = 0 AND GREATEST(`old`, `new`) >= GREATEST(`old_floor`, `new_floor`), 1, 0) AS `after` FROM (
SELECT `r`.`item`, `r`.`old`, GREATEST(COALESCE(`f`.`ord`, 0), COALESCE(`d`.`ord`, 0), COALESCE(`a`.`ord`, 0)) AS `old_floor`,
  IF(`r`.`own` >= COALESCE(`nf`.`ord`, 0) AND `r`.`own` >= COALESCE(`nd`.`ord`, 0),
    IF(`r`.`own` % 2 = 0, 92233720368547758082, LEAST(`r`.`own`, 92233720368547758083)), CAST(-1 AS LARGEINT)) AS `new`,
  LEAST(GREATEST(COALESCE(`nf`.`ord`, 0), COALESCE(`nd`.`ord`, 0), COALESCE(`c`.`ord`, 0)), 92233720368547758082) AS `new_floor`
FROM (SELECT `item`, `member`, `dim`, MAX(`old`) AS `old`, MAX(`own`) AS `own` FROM (
  SELECT `item`, `member`, `dim`, `ord` AS `old`, CAST(-1 AS LARGEINT) AS `own` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807
  UNION ALL SELECT `item`, `member`, `dim`, CAST(-1 AS LARGEINT), CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` = 'geo' AND `member` BETWEEN 5 AND 9223372036854775807 UNION ALL
  SELECT `item`, `member`, `dim`, `ord` AS `old`, CAST(-1 AS LARGEINT) AS `own` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 1 AND `dim` > 'geo'
  UNION ALL SELECT `item`, `member`, `dim`, CAST(-1 AS LARGEINT), CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 1 AND 1 AND `dim` > 'geo' UNION ALL
  SELECT `item`, `member`, `dim`, `ord` AS `old`, CAST(-1 AS LARGEINT) AS `own` FROM `db`.`p_members` WHERE `item` BETWEEN 2 AND 8
    AND `item` IN (SELECT `item` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` IN (0, 1, 2) AND `item` BETWEEN 2 AND 8)
  UNION ALL SELECT `item`, `member`, `dim`, CAST(-1 AS LARGEINT), CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 2 AND 8 UNION ALL
  SELECT `item`, `member`, `dim`, `ord` AS `old`, CAST(-1 AS LARGEINT) AS `own` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` < 'sku'
  UNION ALL SELECT `item`, `member`, `dim`, CAST(-1 AS LARGEINT), CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` < 'sku' UNION ALL
  SELECT `item`, `member`, `dim`, `ord` AS `old`, CAST(-1 AS LARGEINT) AS `own` FROM `db`.`p_members` WHERE `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6
  UNION ALL SELECT `item`, `member`, `dim`, CAST(-1 AS LARGEINT), CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 9 AND 9 AND `dim` = 'sku' AND `member` BETWEEN 0 AND 6) `s` GROUP BY `item`, `member`, `dim`) `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 9 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `dim`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `item` BETWEEN 1 AND 9 GROUP BY `item`, `dim`) `nf`
  ON `nf`.`item` = `r`.`item` AND `nf`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `item` BETWEEN 1 AND 9 AND `dim` = '' GROUP BY `item`) `nd`
  ON `nd`.`item` = `r`.`item`
LEFT JOIN (SELECT `item`, `dim`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 2 AND `item` BETWEEN 1 AND 9 GROUP BY `item`, `dim`) `c`
  ON `c`.`item` = `r`.`item` AND `c`.`dim` = `r`.`dim`
) `o`) `m` GROUP BY `item` ORDER BY `item`;

-- preview
SELECT /*+ SET_VAR(session_context="trace_id:roster_TRACE") */ `item`, SUM(IF(`after` > `before`, 1, 0)), SUM(IF(`after` < `before`, 1, 0)), MAX(LEAST(`after`, `before`)) FROM (
SELECT `item`, IF(`old` % 2 = 0 AND `old` >= `old_floor`, 1, 0) AS `before`,
  IF(GREATEST(`old`, `new`) % 2 = 0 AND GREATEST(`old`, `new`) >= GREATEST(`old_floor`, `new_floor`), 1, 0) AS `after` FROM (
SELECT `r`.`item`, `r`.`old`, GREATEST(COALESCE(`f`.`ord`, 0), COALESCE(`d`.`ord`, 0), COALESCE(`a`.`ord`, 0)) AS `old_floor`,
  IF(`r`.`own` >= COALESCE(`nf`.`ord`, 0) AND `r`.`own` >= COALESCE(`nd`.`ord`, 0),
    IF(`r`.`own` % 2 = 0, 92233720368547758082, LEAST(`r`.`own`, 92233720368547758083)), CAST(-1 AS LARGEINT)) AS `new`,
  LEAST(GREATEST(COALESCE(`nf`.`ord`, 0), COALESCE(`nd`.`ord`, 0), COALESCE(`c`.`ord`, 0)), 92233720368547758082) AS `new_floor`
FROM (SELECT `item`, `member`, `dim`, MAX(`old`) AS `old`, MAX(`own`) AS `own` FROM (
  SELECT `item`, `member`, `dim`, `ord` AS `old`, CAST(-1 AS LARGEINT) AS `own` FROM `db`.`p_members` WHERE `item` BETWEEN 1 AND 8
  UNION ALL SELECT `item`, `member`, `dim`, CAST(-1 AS LARGEINT), CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0) FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 0 AND `item` BETWEEN 1 AND 8) `s` GROUP BY `item`, `member`, `dim`) `r`
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM `db`.`p_floors` WHERE `item` BETWEEN 1 AND 8 AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM `db`.`p_floors` WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `dim`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `item` BETWEEN 1 AND 8 GROUP BY `item`, `dim`) `nf`
  ON `nf`.`item` = `r`.`item` AND `nf`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 1 AND `item` BETWEEN 1 AND 8 AND `dim` = '' GROUP BY `item`) `nd`
  ON `nd`.`item` = `r`.`item`
LEFT JOIN (SELECT `item`, `dim`, MAX(CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0)) AS `ord` FROM `db`.`p_staged` WHERE `load_id` = 7 AND `kind` = 2 GROUP BY `item`, `dim`) `c`
  ON `c`.`dim` = `r`.`dim`
) `o`) `m` GROUP BY `item` ORDER BY `item`;

