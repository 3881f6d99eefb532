{{/* The tables. docs/doris.md gives the reasons for their keys. */}}

{{define "properties"}}"replication_num" = "{{.Replicas}}"{{end}}

{{define "merge on write"}}{{template "properties" .}}, "enable_unique_key_merge_on_write" = "true"{{end}}

{{define "create database"}}CREATE DATABASE IF NOT EXISTS {{database}}{{end}}

{{define "drop database"}}DROP DATABASE IF EXISTS {{database}} FORCE{{end}}

{{define "drop table"}}DROP TABLE IF EXISTS {{table .}} FORCE{{end}}

{{define "create roster_stores"}}
CREATE TABLE IF NOT EXISTS {{table "roster_stores"}} (
  `name` VARCHAR(512) NOT NULL,
  `turn` BIGINT NOT NULL,
  `format` INT NOT NULL,
  `prefix` VARCHAR(64) NOT NULL
) UNIQUE KEY(`name`) DISTRIBUTED BY HASH(`name`) BUCKETS 1
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "turn")
{{end}}

{{define "create roster_claims"}}
CREATE TABLE IF NOT EXISTS {{table "roster_claims"}} (
  `name` VARCHAR(2048) NOT NULL,
  `number` BIGINT NOT NULL,
  `token` VARCHAR(32) NOT NULL,
  `turn` BIGINT NOT NULL,
  `renewed` BIGINT NOT NULL,
  `holder` VARCHAR(512) NOT NULL
) UNIQUE KEY(`name`, `number`, `token`) DISTRIBUTED BY HASH(`name`) BUCKETS 1
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "turn")
{{end}}

{{define "create staged"}}
CREATE TABLE IF NOT EXISTS {{table "staged"}} (
  `load_id` BIGINT NOT NULL,
  `kind` TINYINT NOT NULL,
  `item` BIGINT NOT NULL,
  `member` BIGINT NOT NULL,
  `dim` VARCHAR(1100) NOT NULL,
  `seq` BIGINT NOT NULL,
  `tie` BIGINT NOT NULL,
  `body` STRING NOT NULL
) DUPLICATE KEY(`load_id`, `kind`, `item`, `member`) DISTRIBUTED BY HASH(`item`, `member`) BUCKETS {{.FewerBuckets}}
PROPERTIES ({{template "properties" .}})
{{end}}

{{define "create members"}}
CREATE TABLE IF NOT EXISTS {{table "members"}} (
  `item` BIGINT NOT NULL,
  `member` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `ord` LARGEINT NOT NULL,
  `removed` TINYINT NOT NULL,
  `load_id` BIGINT NOT NULL,
  INDEX `by_load` (`load_id`) USING INVERTED
) UNIQUE KEY(`item`, `member`, `dim`) DISTRIBUTED BY HASH(`item`, `member`) BUCKETS {{.Buckets}}
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "ord")
{{end}}

{{define "create floors"}}
CREATE TABLE IF NOT EXISTS {{table "floors"}} (
  `item` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `ord` LARGEINT NOT NULL,
  `load_id` BIGINT NOT NULL
) UNIQUE KEY(`item`, `dim`) DISTRIBUTED BY HASH(`item`) BUCKETS {{.FewBuckets}}
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "ord")
{{end}}

{{define "create attrs"}}
CREATE TABLE IF NOT EXISTS {{table "attrs"}} (
  `item` BIGINT NOT NULL,
  `digest` BIGINT NOT NULL,
  `ord` LARGEINT NOT NULL,
  `load_id` BIGINT NOT NULL,
  `body` STRING NOT NULL
) UNIQUE KEY(`item`, `digest`) DISTRIBUTED BY HASH(`item`) BUCKETS {{.FewBuckets}}
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "ord")
{{end}}

{{define "create names"}}
CREATE TABLE IF NOT EXISTS {{table "names"}} (
  `id` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `load_id` BIGINT NOT NULL,
  `body` STRING NOT NULL,
  INDEX `by_load` (`load_id`) USING INVERTED
) UNIQUE KEY(`id`, `dim`) DISTRIBUTED BY HASH(`id`) BUCKETS {{.FewerBuckets}}
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "load_id")
{{end}}

{{define "create counts"}}
CREATE TABLE IF NOT EXISTS {{table "counts"}} (
  `item` BIGINT NOT NULL,
  `member` BIGINT NOT NULL,
  `dim` VARCHAR(128) NOT NULL,
  `load_id` BIGINT NOT NULL
) UNIQUE KEY(`item`, `member`, `dim`) DISTRIBUTED BY HASH(`item`) BUCKETS {{.FewBuckets}}
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "load_id")
{{end}}

{{define "create records"}}
CREATE TABLE IF NOT EXISTS {{table "records"}} (
  `position` BIGINT NOT NULL,
  `load_id` BIGINT NOT NULL,
  `piece` INT NOT NULL,
  `source` VARCHAR(1100) NOT NULL,
  `body` STRING NOT NULL
) UNIQUE KEY(`position`, `load_id`, `piece`, `source`) DISTRIBUTED BY HASH(`position`) BUCKETS 1
PROPERTIES ({{template "merge on write" .}})
{{end}}

{{define "create journal"}}
CREATE TABLE IF NOT EXISTS {{table "journal"}} (
  `kind` TINYINT NOT NULL,
  `id` BIGINT NOT NULL,
  `turn` LARGEINT NOT NULL,
  `stamp` BIGINT NOT NULL,
  `body` STRING NOT NULL
) UNIQUE KEY(`kind`, `id`) DISTRIBUTED BY HASH(`kind`) BUCKETS 1
PROPERTIES ({{template "merge on write" .}}, "function_column.sequence_col" = "turn")
{{end}}
