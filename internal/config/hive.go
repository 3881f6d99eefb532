package config

import (
	"cmp"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/objstore/location"
)

// Hive is a table whose latest finished partition is loaded.
type Hive struct {
	Path      string    `yaml:"path"`
	Partition List      `yaml:"partition"`
	Poll      Duration  `yaml:"poll"`
	Settle    Duration  `yaml:"settle"`
	Replace   Replace   `yaml:"replace"`
	Columns   []string  `yaml:"columns"`
	Separator Separator `yaml:"separator"`
}

// Replace is a detail.Replace.
type Replace detail.Replace

// UnmarshalYAML implements yaml.Unmarshaler.
func (r *Replace) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(r, node, Replace(detail.ReplaceItems), Replace(detail.ReplaceAll))
}

// Separator parts the cells of text.
type Separator byte

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Separator) UnmarshalYAML(node *yaml.Node) error {
	separator, ok := adapter.ParseSeparator(node.Value)
	if *s = Separator(separator); !ok {
		return invalid(node, adapter.SeparatorRule)
	}
	return nil
}

func (h *Hive) check() error {
	filter, err := files.ParseFilter(h.Partition)
	switch {
	case h.Path == "":
		return errors.New("the table's path is missing")
	case err == nil && !filter.HasLatest():
		return errors.New("partition must name the key that advances, such as dt=latest")
	case h.Separator != 0 && len(h.Columns) == 0:
		return errors.New("a separator is for Hive text, which needs columns too")
	}
	return cmp.Or(err, location.Check(h.Path))
}
