{{/* How a committed load moves from "staged" into the tables. Each statement may be repeated. */}}

{{define "ord"}}CAST(`seq` AS LARGEINT) * 18446744073709551616 + CAST(`tie` AS LARGEINT) + IF(`tie` < 0, 18446744073709551616, 0){{end}}

{{define "own"}}{{table "staged"}} WHERE `load_id` = {{.Load}} AND `kind`{{end}}

{{define "own deletes"}}(SELECT `item`, MAX({{template "ord"}}) AS `ord` FROM {{template "own" .}} = {{kind "floor"}} AND `dim` = '' GROUP BY `item`){{end}}

{{define "own members"}}
{{- range $i, $box := .Boxes}}{{if $i}} UNION ALL{{end}}
  SELECT `item`, `member`, `dim`, {{template "ord"}} AS `ord` FROM {{template "own" $}} = {{kind "member"}} AND {{template "box" $box}}
{{- end}}
{{- end}}

{{define "staged name clash"}}
SELECT {{hint}} `o`.`item`, `o`.`body`, `s`.`body`
FROM (SELECT `item`, `dim`, `body` FROM {{table "staged"}} WHERE `kind` = {{kind "name"}}) `o`
JOIN (SELECT DISTINCT `item`, `dim`, `body` FROM {{template "own" .}} = {{kind "name"}}) `s` ON `s`.`item` = `o`.`item` AND `s`.`dim` = `o`.`dim`
WHERE `s`.`body` <> `o`.`body` LIMIT 1
{{end}}

{{define "stored name clash"}}
SELECT {{hint}} `o`.`id`, `o`.`body`, `s`.`body` FROM {{table "names"}} `o`
JOIN (SELECT DISTINCT `item`, `dim`, `body` FROM {{template "own" .}} = {{kind "name"}}) `s` ON `s`.`item` = `o`.`id` AND `s`.`dim` = `o`.`dim`
WHERE `s`.`body` <> `o`.`body` LIMIT 1
{{end}}

{{define "cover mentioned items"}}
INSERT INTO {{table "staged"}} WITH LABEL {{label}} (`load_id`, `kind`, `item`, `member`, `dim`, `seq`, `tie`, `body`)
SELECT {{hint}} {{.Load}}, {{kind "cover"}}, `i`.`item`, 0, `d`.`dim`, `d`.`seq`, `d`.`tie`, ''
FROM (SELECT DISTINCT `item` FROM {{template "own" .}} IN ({{kind "member"}}, {{kind "mention"}})) `i`
CROSS JOIN (SELECT DISTINCT `dim`, `seq`, `tie` FROM {{template "own" .}} = {{kind "stamp"}}) `d`
{{end}}

{{define "enter names"}}
INSERT INTO {{table "names"}} WITH LABEL {{label}} (`id`, `dim`, `load_id`, `body`)
SELECT {{hint}} `item`, `dim`, `load_id`, `body` FROM {{template "own" .}} = {{kind "name"}}
{{end}}

{{define "enter counts"}}
INSERT INTO {{table "counts"}} WITH LABEL {{label}} (`item`, `member`, `dim`, `load_id`)
SELECT {{hint}} DISTINCT `item`, IF({{template "sampled" sampling}}, `member`, -1), `dim`, `load_id` FROM {{template "own" .}} = {{kind "member"}}
{{end}}

{{define "enter members"}}
INSERT INTO {{table "members"}} WITH LABEL {{label}} (`item`, `member`, `dim`, `ord`, `removed`, `load_id`)
SELECT {{hint}} `item`, `member`, `dim`, `ord`, IF(`ord` % 2 = 0, 0, 1), {{.Load}} FROM ({{template "own members" .}}) `r`
{{end}}

{{/* A replacing load is first resolved by its own order. Survivors take the stamp; removals are only ever lowered to it. */}}
{{define "enter stamped members"}}
INSERT INTO {{table "members"}} WITH LABEL {{label}} (`item`, `member`, `dim`, `ord`, `removed`, `load_id`)
SELECT {{hint}} `r`.`item`, `r`.`member`, `r`.`dim`,
  IF(`r`.`ord` % 2 = 0, {{ord .Stamp}}, LEAST(`r`.`ord`, {{ord .RemovalStamp}})), IF(`r`.`ord` % 2 = 0, 0, 1), {{.Load}}
FROM (SELECT `item`, `member`, `dim`, MAX(`ord`) AS `ord` FROM ({{template "own members" .}}) `s` GROUP BY `item`, `member`, `dim`) `r`
LEFT JOIN (SELECT `item`, `dim`, MAX({{template "ord"}}) AS `ord` FROM {{template "own" .}} = {{kind "floor"}} GROUP BY `item`, `dim`) `f`
  ON `f`.`item` = `r`.`item` AND `f`.`dim` = `r`.`dim`
LEFT JOIN {{template "own deletes" .}} `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= COALESCE(`f`.`ord`, 0) AND `r`.`ord` >= COALESCE(`d`.`ord`, 0)
{{end}}

{{define "enter attrs"}}
INSERT INTO {{table "attrs"}} WITH LABEL {{label}} (`item`, `digest`, `ord`, `load_id`, `body`)
SELECT {{hint}} `r`.`item`, `r`.`member`, `r`.`ord`, {{.Load}}, `r`.`body`
FROM (SELECT `item`, `member`, {{template "ord"}} AS `ord`, `body` FROM {{template "own" .}} = {{kind "attrs"}}{{if .Urgent}} AND `dim` = 'paused'{{end}}) `r`
LEFT JOIN {{template "own deletes" .}} `d` ON `d`.`item` = `r`.`item`
WHERE `r`.`ord` >= COALESCE(`d`.`ord`, 0)
{{end}}

{{define "enter floors"}}
INSERT INTO {{table "floors"}} WITH LABEL {{label}} (`item`, `dim`, `ord`, `load_id`)
SELECT {{hint}} `item`, `dim`, {{with .Stamp}}LEAST({{template "ord"}}, {{ord .}}){{else}}{{template "ord"}}{{end}}, `load_id`
FROM {{template "own" .}} IN ({{kind "floor"}}, {{kind "cover"}}){{if .Urgent}} AND `dim` = ''{{end}}
{{end}}

{{/* The mark of a resolved reject has load 0, and so is read before the reject. */}}
{{define "enter records"}}
INSERT INTO {{table "records"}} WITH LABEL {{label}} (`position`, `load_id`, `piece`, `source`, `body`)
SELECT {{hint}} `item`, IF(`body` = '', 0, `load_id`), `member`, `dim`, `body` FROM {{template "own" .}} = {{kind "record"}}
{{end}}
