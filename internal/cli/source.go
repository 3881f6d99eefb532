package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/config"
)

// sourceFlags describe one topic, or one folder, with no config file.
type sourceFlags struct {
	consumer              config.Consumer
	fields                config.Fields
	format, table, folder string
	constants             []string
}

func (f *sourceFlags) addTo(verb *cobra.Command) {
	flags := verb.Flags()
	flags.StringSliceVar((*[]string)(&f.consumer.Brokers), "brokers", nil, "Kafka's `host:port` addresses")
	flags.StringVar(&f.consumer.Name, "topic", "", "`name` of a topic to read; it names the source too")
	flags.StringVar(&f.format, "format", "", "`format` of its messages: events (default), json, canal, debezium or maxwell")
	flags.StringVar(&f.table, "table", "", "`database.table` whose changes are read; may hold * and ?")
	for name, column := range map[string]*string{
		"item": &f.fields.Item, "member": &f.fields.Member, "dim": &f.fields.Dim, "op": &f.fields.Op, "seq": &f.fields.Seq, "time": &f.fields.Time,
	} {
		flags.StringVar(column, name, "", "`column` of the "+name)
	}
	flags.StringArrayVar(&f.constants, "const", nil, "`field=value` for every row: item, member, dim or op")
}

func (f *sourceFlags) given() bool { return f.consumer.Name != "" || f.folder != "" }

// apply adds the source to a dataset's settings.
func (f *sourceFlags) apply(settings *config.Dataset) error {
	c := &f.fields.Const
	for _, constant := range f.constants {
		name, value, _ := strings.Cut(constant, "=")
		field := map[string]*string{"item": &c.Item, "member": &c.Member, "dim": &c.Dim, "op": &c.Op}[strings.ToLower(name)]
		if field == nil || value == "" {
			return usagef("--const takes item, member, dim or op with a value; not %q", constant)
		}
		*field = value
	}
	source := config.Source{Format: config.Format(strings.ToLower(f.format)), Fields: f.fields}
	switch {
	case source.Format != "" && !slices.Contains(config.Formats(), source.Format):
		return usagef("--format takes one of %q, not %q", config.Formats(), f.format)
	case f.consumer.Name == "" && (f.consumer.Brokers != nil || f.consumer.Group != "" || f.consumer.Start != "" || f.format != "" || f.table != ""):
		return usagef("--topic is missing")
	case f.consumer.Name != "" && f.folder != "":
		return usagef("for both a topic and a folder, use a config file")
	case !f.given() && f.fields.IsSet():
		return usagef("columns are named for a --topic or a --watch folder, and neither is given")
	case !f.given():
		return nil
	case f.folder != "":
		source.Folder = &config.Folder{Path: f.folder}
	case source.IsCDC() != (f.table != ""):
		return usagef("--table goes with --format canal, debezium or maxwell, and they need it")
	case f.table != "":
		source.Tables, source.Fields = map[string]config.Fields{f.table: f.fields}, config.Fields{}
		fallthrough
	default:
		source.Kafka = &f.consumer
	}
	name := cmp.Or(f.consumer.Name, "folder")
	if _, taken := settings.Sources[name]; taken {
		return usagef("the config file has a source %s already", name)
	}
	sources := map[string]config.Source{name: source}
	maps.Copy(sources, settings.Sources)
	settings.Sources = sources
	if err := settings.Check(); err != nil {
		return usageError{err}
	}
	return nil
}
