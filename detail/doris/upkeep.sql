{{/* The journal, claims, tidying, and questions about the cluster. */}}

{{define "state"}}
SELECT {{hint}} `kind`, `id`, `turn`, `stamp`, `body` FROM {{table "journal"}} WHERE `kind` > {{journal "entry"}}
UNION ALL SELECT {{journal "entry"}}, COUNT(*), 0, 0, '' FROM {{table "journal"}} WHERE `kind` = {{journal "entry"}} AND `turn` < {{phase "exported"}}
{{end}}

{{define "unexported entries"}}
SELECT {{hint}} `id`, `turn`, `stamp`, {{if .Bodies}}`body`{{else}}''{{end}} FROM {{table "journal"}}
WHERE `kind` = {{journal "entry"}} AND `turn` < {{phase "exported"}} ORDER BY `id`{{with .Limit}} LIMIT {{.}}{{end}}
{{end}}

{{define "phases"}}
SELECT {{hint}} `id`, `turn` FROM {{table "journal"}} WHERE `kind` = {{journal "entry"}} AND `id` IN ({{list .}})
{{end}}

{{define "loads since"}}
SELECT {{hint}} `id` FROM {{table "journal"}} WHERE `kind` = {{journal "entry"}} AND (`turn` < {{phase "exported"}} OR `stamp` > {{.Mark}})
{{- with .Seen}} AND `id` NOT IN ({{list .}}){{end}} ORDER BY `id` LIMIT 1001
{{end}}

{{define "staged loads"}}SELECT {{hint}} DISTINCT `load_id` FROM {{table "staged"}}{{end}}

{{define "drop outranked attrs"}}
INSERT INTO {{table "attrs"}} WITH LABEL {{label}} (`item`, `digest`, `ord`, `load_id`, `body`, `__DORIS_DELETE_SIGN__`)
SELECT {{hint}} `a`.`item`, `a`.`digest`, `a`.`ord`, `a`.`load_id`, '', 1 FROM {{table "attrs"}} `a`
JOIN (SELECT `item`, MAX(`ord`) AS `ord` FROM {{table "attrs"}}
  WHERE `item` IN (SELECT `item` FROM {{table "staged"}} WHERE `load_id` IN ({{list .}}) AND `kind` = {{kind "attrs"}}) GROUP BY `item`) `w`
ON `w`.`item` = `a`.`item` WHERE `a`.`ord` < `w`.`ord`
{{end}}

{{define "expired rows"}}
{{- range $i, $box := .Boxes}}{{if $i}} UNION ALL{{end}}
  SELECT `item`, `member`, `dim`, `ord`, `load_id` FROM {{table "members"}}
  WHERE {{template "box" $box}} AND `removed` = 1 AND `ord` < {{ord $.Below}} AND `load_id` < {{$.Wanted}}
{{- end}}
{{- end}}

{{/* A delete sign has the sequence of the row that it drops, so a later write stays. */}}
{{define "drop counts of removals"}}
INSERT INTO {{table "counts"}} WITH LABEL {{label}} (`item`, `member`, `dim`, `load_id`, `__DORIS_DELETE_SIGN__`)
SELECT {{hint}} `item`, `member`, `dim`, `load_id`, 1 FROM ({{template "expired rows" .}}) `r` WHERE {{template "sampled" sampling}}
{{end}}

{{/* One member that has outlived its item's delete stays, as a witness. */}}
{{define "drop removals"}}
INSERT INTO {{table "members"}} WITH LABEL {{label}} (`item`, `member`, `dim`, `ord`, `removed`, `load_id`, `__DORIS_DELETE_SIGN__`)
SELECT {{hint}} `r`.`item`, `r`.`member`, `r`.`dim`, `r`.`ord`, 1, `r`.`load_id`, 1 FROM ({{template "expired rows" .}}) `r`
LEFT JOIN (SELECT `e`.`item`, MIN(`e`.`member`) AS `member` FROM ({{template "expired rows" .}}) `e`
  JOIN (SELECT `item`, `ord` FROM {{table "floors"}} WHERE {{template "range" .Range}} AND `dim` = '') `d` ON `d`.`item` = `e`.`item`
  WHERE `e`.`ord` > `d`.`ord` GROUP BY `e`.`item`) `w` ON `w`.`item` = `r`.`item`
WHERE `r`.`member` <> COALESCE(`w`.`member`, -1)
{{end}}

{{define "drop staged"}}DELETE FROM {{table "staged"}} WHERE `load_id` IN ({{list .}}){{end}}

{{define "drop entries"}}DELETE FROM {{table "journal"}} WHERE `kind` = {{journal "entry"}} AND `turn` = {{phase "exported"}} AND `stamp` < {{.}}{{end}}

{{define "drop accounts"}}DELETE FROM {{table "journal"}} WHERE `kind` = {{journal "account"}} AND `id` < {{.}}{{end}}

{{define "claims"}}
SELECT {{hint}} `number`, `token`, `turn`, `renewed`, `holder` FROM {{table "roster_claims"}} WHERE `name` = {{text .}}
{{end}}

{{define "drop claims"}}DELETE FROM {{table "roster_claims"}} WHERE `name` = {{text .Name}} AND `turn` = {{.Ended}} AND `number` < {{.Below}}{{end}}

{{define "store"}}SELECT {{hint}} `turn`, `format`, `prefix` FROM {{table "roster_stores"}} WHERE `name` = {{text .}}{{end}}

{{define "time"}}SELECT UNIX_TIMESTAMP(NOW(3)){{end}}

{{define "release"}}SELECT @@version_comment{{end}}

{{define "databases"}}SELECT `SCHEMA_NAME` FROM `information_schema`.`schemata` WHERE `SCHEMA_NAME` = {{text .}}{{end}}

{{define "tables"}}SELECT `TABLE_NAME` FROM `information_schema`.`tables` WHERE `TABLE_SCHEMA` = {{text .}}{{end}}

{{define "workload groups"}}SHOW WORKLOAD GROUPS{{end}}

{{define "sleep"}}SELECT {{hint}} SLEEP({{.}}){{end}}

{{define "kill"}}KILL QUERY "{{.}}"{{end}}
