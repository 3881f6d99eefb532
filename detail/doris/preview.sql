{{/* What a replacing load would do, while it is only in "staged". It follows "enter stamped
     members" and "enter floors". An order of -1 stands for no row, and lies below every floor. */}}

{{define "none"}}CAST(-1 AS LARGEINT){{end}}

{{/* An item that the span cuts is read even if the load names it only in another span. */}}
{{define "stored and own members"}}
{{- range $i, $box := .Boxes}}{{if $i}} UNION ALL{{end}}
  SELECT `item`, `member`, `dim`, `ord` AS `old`, {{template "none"}} AS `own` FROM {{table "members"}} WHERE {{template "box" $box}}
  {{- if not (or $.Sweeping .Dim .DimsAbove .DimsBelow)}}
    AND `item` IN (SELECT `item` FROM {{template "own" $}} IN ({{kind "member"}}, {{kind "floor"}}, {{kind "cover"}}) AND {{template "box" $box}})
  {{- end}}
  UNION ALL SELECT `item`, `member`, `dim`, {{template "none"}}, {{template "ord"}} FROM {{template "own" $}} = {{kind "member"}} AND {{template "box" $box}}
{{- end}}
{{- end}}

{{define "preview"}}
SELECT {{hint}} `item`, SUM(IF(`after` > `before`, 1, 0)), SUM(IF(`after` < `before`, 1, 0)), MAX(LEAST(`after`, `before`)) FROM (
SELECT `item`, IF(`old` % 2 = 0 AND `old` >= `old_floor`, 1, 0) AS `before`,
  IF(GREATEST(`old`, `new`) % 2 = 0 AND GREATEST(`old`, `new`) >= GREATEST(`old_floor`, `new_floor`), 1, 0) AS `after` FROM (
SELECT `r`.`item`, `r`.`old`, GREATEST(COALESCE(`f`.`ord`, 0), COALESCE(`d`.`ord`, 0), COALESCE(`a`.`ord`, 0)) AS `old_floor`,
  IF(`r`.`own` >= COALESCE(`nf`.`ord`, 0) AND `r`.`own` >= COALESCE(`nd`.`ord`, 0),
    IF(`r`.`own` % 2 = 0, {{ord .Stamp}}, LEAST(`r`.`own`, {{ord .RemovalStamp}})), {{template "none"}}) AS `new`,
  LEAST(GREATEST(COALESCE(`nf`.`ord`, 0), COALESCE(`nd`.`ord`, 0), COALESCE(`c`.`ord`, 0)), {{ord .Stamp}}) AS `new_floor`
FROM (SELECT `item`, `member`, `dim`, MAX(`old`) AS `old`, MAX(`own`) AS `own` FROM ({{template "stored and own members" .}}) `s` GROUP BY `item`, `member`, `dim`) `r`
{{- template "join floors" .Range}}
LEFT JOIN (SELECT `item`, `dim`, MAX({{template "ord"}}) AS `ord` FROM {{template "own" .}} = {{kind "floor"}} AND {{template "range" .Range}} GROUP BY `item`, `dim`) `nf`
  ON `nf`.`item` = `r`.`item` AND `nf`.`dim` = `r`.`dim`
LEFT JOIN (SELECT `item`, MAX({{template "ord"}}) AS `ord` FROM {{template "own" .}} = {{kind "floor"}} AND {{template "range" .Range}} AND `dim` = '' GROUP BY `item`) `nd`
  ON `nd`.`item` = `r`.`item`
LEFT JOIN (SELECT `item`, `dim`, MAX({{template "ord"}}) AS `ord` FROM {{template "own" .}} = {{kind "cover"}}
  {{- if not .Sweeping}} AND {{template "range" .Range}}{{end}} GROUP BY `item`, `dim`) `c`
  ON {{if not .Sweeping}}`c`.`item` = `r`.`item` AND {{end}}`c`.`dim` = `r`.`dim`
) `o`) `m` GROUP BY `item` ORDER BY `item`
{{end}}
