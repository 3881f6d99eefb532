{{/* What exports read. A selection is either pending loads, whose rows are still in
     "staged", or all loads from an id on, which only the tables themselves show. */}}

{{define "box"}}
{{- if .List}}`item` IN ({{list .List}}){{else}}`item` BETWEEN {{.First}} AND {{.Last}}{{end}}
{{- if .Dim}} AND `dim` = {{text .Dim}}{{end}}
{{- if .DimsAbove}} AND `dim` > {{text .DimsAbove}}{{end}}
{{- if .DimsBelow}} AND `dim` < {{text .DimsBelow}}{{end}}
{{- if .Members}} AND `member` BETWEEN {{.Members.First}} AND {{.Members.Last}}{{end}}
{{- end}}

{{define "range"}}`item` BETWEEN {{.First}} AND {{.Last}}{{end}}

{{define "loads"}}
{{- if .Written}}`load_id` IN ({{list .Written}}){{else}}`load_id` >= {{.Least}}{{end}}
{{- if .Except}} AND `load_id` NOT IN ({{list .Except}}){{end}}
{{- end}}

{{define "sampled"}}(`item` % {{.}} + `member` % {{.}}) % {{.}} = 0{{end}}

{{define "touched members"}}
{{- if .Staged}}{{table "staged"}} WHERE `load_id` IN ({{list .Staged}}) AND `kind` = {{kind "member"}}
{{- else}}{{table "members"}} WHERE {{template "loads" .}}{{end}}
{{- end}}

{{define "touched floors"}}
{{- if .Staged}}{{table "staged"}} WHERE `load_id` IN ({{list .Staged}}) AND `kind` IN ({{kind "floor"}}, {{kind "cover"}})
{{- else}}{{table "floors"}} WHERE {{template "loads" .}}{{end}}
{{- end}}

{{define "touched attrs"}}
{{- if .Staged}}{{table "staged"}} WHERE `load_id` IN ({{list .Staged}}) AND `kind` = {{kind "attrs"}}
{{- else}}{{table "attrs"}} WHERE {{template "loads" .}}{{end}}
{{- end}}

{{/* Joins rows `r` to their floors in `f` (one set), `d` (one item) and `a` (all items). */}}
{{define "join floors"}}
LEFT JOIN (SELECT `item`, `dim`, `ord` FROM {{table "floors"}} WHERE {{template "range" .}}) `f` ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, `ord` FROM {{table "floors"}} WHERE {{template "range" .}} AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
LEFT JOIN (SELECT `dim`, `ord` FROM {{table "floors"}} WHERE `item` = -1) `a` ON `a`.`dim` = `r`.`dim`
{{- end}}

{{define "is live"}}`r`.`removed` = 0 AND `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0) AND `r`.`ord` >= COALESCE(`a`.`ord`, 0){{end}}

{{/* Those that have come since the list was made. Mostly there is none, and then nothing is read for them. */}}
{{define "newer loads" -}}
SELECT `id` FROM {{table "journal"}} WHERE `kind` = {{journal "entry"}} AND `turn` < {{phase "exported"}}
{{- if .Written}} AND `id` NOT IN ({{list .Written}}){{else}} AND `id` < {{.Least}}{{end}}
{{- if .Except}} AND `id` NOT IN ({{list .Except}}){{end}}
{{- end}}

{{define "member rows"}}
{{- range $i, $box := .Boxes}}{{if $i}} UNION ALL{{end}}
  SELECT `item`, `member`, `dim`, `ord`, `removed` FROM {{table "members"}} WHERE {{template "box" $box}}
  {{- with $.Loads}} AND {{template "loads" .}}
  UNION ALL SELECT `item`, `member`, `dim`, `ord`, `removed` FROM {{table "members"}} WHERE {{template "box" $box}} AND `load_id` IN ({{template "newer loads" .}})
  {{- end}}
{{- end}}
{{- end}}

{{define "whole sets"}}
SELECT {{hint}} `r`.`item`, `r`.`dim`, 1, bitmap_to_base64(bitmap_agg(`r`.`member`))
FROM ({{template "member rows" .}}) `r`
{{- template "join floors" .Range}}
WHERE {{template "is live"}}
GROUP BY `r`.`item`, `r`.`dim`
{{end}}

{{/* A later load may have overwritten a selected one's row, so the keys come from "staged". */}}
{{define "touched sets"}}
SELECT {{hint}} `item`, `dim`, `live`, bitmap_to_base64(bitmap_agg(`member`)) FROM (
SELECT `r`.`item`, `r`.`dim`, `r`.`member`, IF({{template "is live"}}, 1, 0) AS `live`
FROM ({{template "member rows" .}}) `r`
{{- if .Loads.Staged}}
JOIN (SELECT DISTINCT `item`, `member`, `dim` FROM (
{{- range $i, $box := .Boxes}}{{if $i}} UNION ALL{{end}}
  SELECT `item`, `member`, `dim` FROM {{template "touched members" $.Loads}} AND {{template "box" $box}}
{{- end}}) `s`) `k` ON `k`.`item` = `r`.`item` AND `k`.`member` = `r`.`member` AND `k`.`dim` = `r`.`dim`
{{- end}}
{{- template "join floors" .Range}}
) `m` GROUP BY `item`, `dim`, `live`
{{end}}

{{define "covered sets"}}
SELECT {{hint}} DISTINCT `item`, `dim` FROM {{template "touched floors" .Loads}} AND {{template "range" .Range}}
{{end}}

{{define "extent"}}
SELECT {{hint}} MIN(`item`), MAX(`item`), MIN(`dim`), MAX(`dim`), MIN(`member`), MAX(`member`) FROM (
{{- range $i, $box := .Boxes}}{{if $i}} UNION ALL{{end}}
  SELECT `item`, `member`, `dim` FROM {{if $.Loads}}{{template "touched members" $.Loads}} AND{{else}}{{table "members"}} WHERE{{end}} {{template "box" $box}}
{{- end}}) `r`
{{end}}

{{define "first live member"}}
SELECT {{hint}} `r`.`member` FROM ({{template "member rows" .}}) `r`
{{- template "join floors" .Range}}
WHERE {{template "is live"}} LIMIT 1
{{end}}

{{define "deletes"}}
SELECT {{hint}} `item`, `ord` FROM {{table "floors"}} WHERE {{template "range" .Range}} AND `dim` = ''
{{- with .Loads}} AND `item` IN (SELECT `item` FROM {{template "touched floors" .}} AND {{template "range" $.Range}} AND `dim` = ''){{end}}
ORDER BY `item` LIMIT 1000
{{end}}

{{define "big items"}}
SELECT {{hint}} `item` FROM {{table "counts"}} WHERE `item` IN ({{list .}}) GROUP BY `item` HAVING COUNT(*) > 256
{{end}}

{{/* A removal at a delete's own order does not outlive it. */}}
{{define "outlived deletes"}}
SELECT {{hint}} `r`.`item` FROM (
  SELECT `item`, `ord` - `removed` AS `ord` FROM {{table "members"}} WHERE `item` IN ({{list .Items}}) AND `ord` >= {{ord .Least}}
  UNION ALL SELECT `item`, `ord` FROM {{table "attrs"}} WHERE `item` IN ({{list .Items}})) `r`
JOIN (SELECT `item`, `ord` FROM {{table "floors"}} WHERE `item` IN ({{list .Items}}) AND `dim` = '') `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= `d`.`ord` {{if eq (len .Items) 1}}LIMIT 1{{else}}GROUP BY `r`.`item`{{end}}
{{end}}

{{define "samples"}}SELECT {{hint}} COUNT(*) FROM {{table "counts"}}{{end}}

{{define "counts"}}
SELECT {{hint}} `item`, `dim`, bitmap_to_base64(bitmap_agg(`sample`)) FROM (
  SELECT `item`, `dim`, IF(`member` >= 0 AND {{template "sampled" .Every}}, `member`, NULL) AS `sample` FROM {{table "counts"}} WHERE {{template "range" .Range}}
{{- with .Loads}}
  AND `item` IN (SELECT `item` FROM {{template "touched floors" .}} AND {{template "range" $.Range}})
  UNION ALL SELECT `item`, `dim`, NULL FROM {{template "touched floors" .}} AND {{template "range" $.Range}}
  UNION ALL SELECT `item`, `dim`, IF({{template "sampled" $.Every}}, `member`, NULL) FROM {{template "touched members" .}} AND {{template "range" $.Range}}
{{- end}}
) `c` GROUP BY `item`, `dim` ORDER BY `item`, `dim`
{{end}}

{{define "attrs"}}
SELECT {{hint}} `t`.`item`, `a`.`ord`, `d`.`ord`, `a`.`body` FROM (SELECT DISTINCT `item` FROM (
{{- with .Loads}}
  SELECT `item` FROM {{template "touched attrs" .}} AND {{template "range" $.Range}}
  UNION ALL SELECT `item` FROM {{template "touched floors" .}} AND {{template "range" $.Range}} AND `dim` = ''
{{- else}}
  SELECT `item` FROM {{table "attrs"}} WHERE {{template "range" .Range}}
{{- end}}) `u`) `t`
LEFT JOIN (SELECT `item`, `ord`, `body` FROM {{table "attrs"}} WHERE {{template "range" .Range}}) `a` ON `a`.`item` = `t`.`item`
LEFT JOIN (SELECT `item`, `ord` FROM {{table "floors"}} WHERE {{template "range" .Range}} AND `dim` = '') `d` ON `d`.`item` = `t`.`item`
ORDER BY `t`.`item`
{{end}}

{{define "names"}}
{{- if and .Loads .Loads.Staged}}
SELECT {{hint}} DISTINCT `item`, `body` FROM {{table "staged"}}
WHERE `load_id` IN ({{list .Loads.Staged}}) AND `kind` = {{kind "name"}} AND {{template "range" .Range}} AND `dim` = {{text .Dim}} ORDER BY `item`
{{- else}}
SELECT {{hint}} `id`, `body` FROM {{table "names"}} WHERE `id` BETWEEN {{.Range.First}} AND {{.Range.Last}} AND `dim` = {{text .Dim}}
{{- with .Loads}} AND {{template "loads" .}}{{end}} ORDER BY `id`
{{- end}}
{{end}}

{{define "records"}}
SELECT {{hint}} `position`, `load_id`, `body` FROM {{table "records"}}
WHERE `position` >= {{.From}} AND `source` = {{text .Source}} ORDER BY `position`, `load_id`, `piece`
{{end}}

{{define "floors of all items"}}SELECT {{hint}} `dim`, `ord`, `load_id` FROM {{table "floors"}} WHERE `item` = -1{{end}}

{{define "copy members"}}SELECT {{hint}} `item`, `member`, `dim`, `ord` FROM ({{template "member rows" .}}) `r`{{end}}

{{define "copy floors"}}SELECT {{hint}} `item`, `dim`, `ord` FROM {{table "floors"}} WHERE `item` >= 0{{end}}

{{define "copy attrs"}}SELECT {{hint}} `item`, `ord`, `body` FROM {{table "attrs"}}{{end}}

{{define "outside file"}}
SELECT {{hint}} * FROM {{.Function}}({{range $i, $key := .Keys}}{{if $i}}, {{end}}{{text $key}} = {{text (index $.Properties $key)}}{{end}})
{{end}}
