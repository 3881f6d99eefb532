package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/envelope"
	"github.com/roster/roster/adapter/jsonl"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/objstore"
)

// Source is a topic, a watched folder or a Hive table.
type Source struct {
	Kafka  *Consumer `yaml:"kafka"`
	Folder *Folder   `yaml:"folder"`
	Hive   *Hive     `yaml:"hive"`

	Format      Format            `yaml:"format"`
	Fields      Fields            `yaml:"fields"`
	Tables      map[string]Fields `yaml:"tables"`
	Priority    bool              `yaml:"priority"`
	MaxRejected float64           `yaml:"max_rejected"`
}

// Consumer is a topic that is read.
type Consumer struct {
	Topic `yaml:",inline"`
	Group string `yaml:"group"`
	Start string `yaml:"start"`
}

// Folder is a watched folder.
type Folder struct {
	Path    string   `yaml:"path"`
	Poll    Duration `yaml:"poll"`
	Settle  Duration `yaml:"settle"`
	Columns []string `yaml:"columns"`
}

// Fields maps a row's columns to an event's fields.
type Fields struct {
	Item     string                       `yaml:"item"`
	Member   string                       `yaml:"member"`
	Dim      string                       `yaml:"dim"`
	Op       string                       `yaml:"op"`
	Seq      string                       `yaml:"seq"`
	Time     string                       `yaml:"time"`
	Const    Constants                    `yaml:"const"`
	Attrs    map[string]string            `yaml:"attrs"`
	Values   map[string]map[string]string `yaml:"values"`
	Base64   []string                     `yaml:"base64"`
	Truncate Truncate                     `yaml:"truncate"`
}

// Constants are values for every row.
type Constants struct {
	Item   string `yaml:"item"`
	Member string `yaml:"member"`
	Dim    string `yaml:"dim"`
	Op     string `yaml:"op"`
}

// Format is Events or an envelope.Format.
type Format string

// Events is the format of roster's own events.
const Events Format = "events"

// Formats lists them all.
func Formats() []Format {
	return []Format{Events, Format(envelope.Flat), Format(envelope.Canal), Format(envelope.Debezium), Format(envelope.Maxwell)}
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (f *Format) UnmarshalYAML(node *yaml.Node) error { return oneOf(f, node, Formats()...) }

// Truncate is an envelope.OnTruncate.
type Truncate envelope.OnTruncate

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *Truncate) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(t, node, Truncate(envelope.Stop), Truncate(envelope.Apply), Truncate(envelope.Reject))
}

// IsSet reports whether anything is mapped.
func (f Fields) IsSet() bool { return !reflect.ValueOf(f).IsZero() }

func (f Fields) mapping(table string) envelope.Mapping {
	return envelope.Mapping{
		Table: table, Attrs: f.Attrs, Values: f.Values, Base64: f.Base64, OnTruncate: envelope.OnTruncate(f.Truncate),
		Columns:   [adapter.NumFields]string{f.Item, f.Member, f.Dim, f.Op, f.Seq, f.Time},
		Constants: [adapter.NumFields]string{f.Const.Item, f.Const.Member, f.Const.Dim, f.Const.Op},
	}
}

func (s Source) format() Format {
	if s.Fields.IsSet() {
		return cmp.Or(s.Format, Format(envelope.Flat))
	}
	return cmp.Or(s.Format, Events)
}

// IsCDC reports whether the source has a database's changes.
func (s Source) IsCDC() bool { return s.format() != Events && s.format() != Format(envelope.Flat) }

func (s Source) mappings() (all []envelope.Mapping) {
	if !s.IsCDC() {
		return []envelope.Mapping{s.Fields.mapping("")}
	}
	for _, table := range slices.Sorted(maps.Keys(s.Tables)) {
		all = append(all, s.Tables[table].mapping(table))
	}
	return all
}

// NewDecoder returns a decoder of a topic's messages. unmapped is told of each
// table that it skips.
func (s Source) NewDecoder(unmapped func(table string)) adapter.MessageDecoder {
	if s.format() == Events {
		return new(jsonl.MessageDecoder)
	}
	return envelope.NewDecoder(envelope.Format(s.format()), s.mappings(), unmapped)
}

// Columns returns how the files of a folder or a table are read.
func (s Source) Columns() adapter.Columns {
	m := s.Fields.mapping("")
	c := adapter.Columns{Names: m.Columns, Constants: m.Constants}
	if s.Hive == nil {
		c.Header = s.Folder.Columns
	} else {
		c.Header, c.Separator, c.HiveText = s.Hive.Columns, byte(s.Hive.Separator), len(s.Hive.Columns) > 0
	}
	return c
}

// ParsePlace reads earliest, latest or a time.
func ParsePlace(text string, zone *time.Location) (kafka.Place, error) {
	switch strings.ToLower(text) {
	case "earliest":
		return kafka.Earliest, nil
	case "latest":
		return kafka.Latest, nil
	}
	seq, kind, err := ingest.ParseAsOf(text, zone)
	if err != nil || kind != roster.Clock {
		return 0, fmt.Errorf("%q is not earliest, latest or a time such as 2027-06-18T09:30:00+08:00", text)
	}
	return kafka.Place(seq / uint64(time.Millisecond)), nil
}

// StartPlace returns where a source that has never been read begins.
func (c *Consumer) StartPlace(zone *time.Location) (kafka.Place, error) {
	if strings.EqualFold(c.Start, "group") && c.Group != "" {
		return ingest.FromGroup, nil
	}
	place, err := ParsePlace(cmp.Or(c.Start, "earliest"), zone)
	if err != nil {
		return 0, fmt.Errorf("start: %w, nor group with a group named", err)
	}
	return place, nil
}

func (s Source) check(name string, d Dataset) error {
	for _, m := range s.mappings() {
		if err := cmp.Or(m.Check(), d.checkSoleFeeder(&m)); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(m.Table, "fields"), err)
		}
	}
	switch {
	case roster.CheckString([]byte(name)) != nil || name == string(detail.Files) || name == string(detail.HTTP):
		return errors.New("the name is empty, has a control character, or is load or http, which are taken")
	case s.Hive == nil && (s.Kafka == nil) == (s.Folder == nil), s.Hive != nil && (s.Kafka != nil || s.Folder != nil):
		return errors.New("give either kafka or folder or hive")
	case s.MaxRejected < 0 || s.MaxRejected > 1:
		return errors.New("max_rejected is a share, above 0 and at most 1")
	case s.Kafka == nil:
		return s.checkFiles()
	case s.IsCDC() && (len(s.Tables) == 0 || s.Fields.IsSet()):
		return fmt.Errorf("format %s takes its columns under tables, and no fields", s.Format)
	case s.IsCDC() && d.Order == Ordering(roster.Counter):
		return errors.New("changes from a database are ordered by the clock, and the dataset by counter")
	case !s.IsCDC() && len(s.Tables) > 0:
		return errors.New("tables need format canal, debezium or maxwell")
	case s.Format == Events && s.Fields.IsSet():
		return errors.New("fields need format json")
	}
	_, err := s.Kafka.StartPlace(nil)
	return cmp.Or(s.Kafka.check(), err)
}

// checkSoleFeeder keeps a truncate from emptying what another table has fed.
// Priority topics are for pauses, and do not count.
func (d Dataset) checkSoleFeeder(m *envelope.Mapping) error {
	feeders := 0
	for _, source := range d.Sources {
		for _, other := range source.mappings() {
			if other.MayFeed(m.Dim()) && (source.IsCDC() || !source.Priority) {
				feeders++
			}
		}
	}
	if m.OnTruncate == envelope.Apply && feeders > 1 {
		return fmt.Errorf("truncate: apply would empty the dimension %q, which another table or source feeds too", m.Dim())
	}
	return nil
}

func (s Source) checkFiles() error {
	switch f := s.Fields; {
	case s.Format != "" || s.Tables != nil || s.Priority || f.Attrs != nil || f.Values != nil || f.Base64 != nil || f.Truncate != "":
		return errors.New(`a folder's files are read as by "roster load"; format, tables, priority, attrs, values, base64 and truncate are for topics`)
	case s.Hive != nil:
		return s.Hive.check()
	case s.Folder.Path == "":
		return errors.New("the folder's path is missing")
	case objstore.IsURL(s.Folder.Path):
		return errors.New("a watched folder must be local; for a table on HDFS or S3, use a hive source")
	}
	return nil
}
