package frontend

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// variables holds a value for every session variable, in canonical form.
type variables map[string]string

func defaultVariables() variables {
	return variables{
		"enable_strong_consistency_read": "false",
		"enable_sql_cache":               "true",
		"enable_insert_strict":           "true",
		"return_object_data_as_binary":   "false",
		"query_timeout":                  "900",
		"insert_timeout":                 "14400",
		"exec_mem_limit":                 "2147483648",
		"max_allowed_packet":             "16777216",
		"workload_group":                 "",
		"session_context":                "",
		"time_zone":                      "UTC",
		"group_commit":                   "off_mode",
		"version_comment":                "Doris version stand-in (not Apache Doris)",
	}
}

func (v variables) get(name string) (string, error) {
	if setting, ok := v[name]; ok {
		return setting, nil
	}
	return "", fmt.Errorf("Unknown system variable '%s'", name) //nolint:staticcheck // Doris's words
}

// with returns a copy with the changes, or an error if any of them is wrong.
func (v variables) with(changes map[string]string) (variables, error) {
	changed := maps.Clone(v)
	for name, setting := range changes {
		if _, err := v.get(name); err != nil {
			return nil, err
		}
		var valid bool
		if changed[name], valid = canonical(name, setting); !valid {
			return nil, fmt.Errorf("Variable '%s' can't be set to the value of '%s'", name, setting) //nolint:staticcheck // Doris's words
		}
	}
	return changed, nil
}

func canonical(name, setting string) (string, bool) {
	lower := strings.ToLower(setting)
	switch name {
	case "enable_strong_consistency_read", "enable_sql_cache", "enable_insert_strict", "return_object_data_as_binary":
		on := slices.Contains([]string{"true", "on", "1"}, lower)
		return strconv.FormatBool(on), on || slices.Contains([]string{"false", "off", "0"}, lower)
	case "query_timeout", "insert_timeout", "exec_mem_limit", "max_allowed_packet":
		n, err := strconv.Atoi(setting)
		return setting, err == nil && n > 0
	case "group_commit":
		return lower, slices.Contains([]string{"off_mode", "sync_mode", "async_mode"}, lower)
	}
	return setting, name != "version_comment"
}

func (v variables) isOn(name string) bool { return v[name] == "true" }

func (v variables) seconds(name string) time.Duration {
	n, _ := strconv.Atoi(v[name]) // checked when it was set
	return time.Duration(n) * time.Second
}

// traceID returns the id in session_context, a list such as "trace_id:X;other:Y".
func (v variables) traceID() string {
	for part := range strings.SplitSeq(v["session_context"], ";") {
		if pair := strings.Split(part, ":"); len(pair) == 2 && pair[0] == "trace_id" {
			return pair[1]
		}
	}
	return ""
}
