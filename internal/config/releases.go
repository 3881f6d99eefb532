package config

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/roster/roster/release"
)

// Releases are a dataset's settings for its published versions.
type Releases struct {
	Gate      Gate       `yaml:"gate"`
	Keep      Keep       `yaml:"keep"`
	TagDaily  *TimeOfDay `yaml:"tag_daily"`
	Canary    Canary     `yaml:"canary"`
	Shards    Shards     `yaml:"shards"`
	BloomBits BloomBits  `yaml:"bloom_bits"`
}

// Policy returns the settings that go into the manifest.
func (r Releases) Policy() release.Policy {
	return release.Policy{Shards: int(r.Shards), BloomBits: int(r.BloomBits), Canary: release.Canary(r.Canary), KeepSeconds: int64(r.Keep)}
}

// Gate is a release.Gate.
type Gate struct {
	MaxRemoved  *Share `yaml:"max_removed"`
	MaxRejected *Share `yaml:"max_rejected"`
	MinItems    uint64 `yaml:"min_items"`
	MinMembers  uint64 `yaml:"min_members"`
}

// Limits returns the gate.
func (g Gate) Limits() release.Gate {
	limits := release.Gate{MaxRejected: (*float64)(g.MaxRejected), MinItems: g.MinItems, MinMembers: g.MinMembers}
	if g.MaxRemoved != nil {
		limits.MaxRemoved = max(float64(*g.MaxRemoved), math.SmallestNonzeroFloat64) // 0 would be the default
	}
	return limits
}

// Share is a part of a whole, written as 30% or 0.3.
type Share float64

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Share) UnmarshalYAML(node *yaml.Node) error {
	text, isPercent := strings.CutSuffix(node.Value, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if isPercent {
		share /= 100
	}
	if *s = Share(share); err == nil && share >= 0 && share <= 1 {
		return nil
	}
	return invalid(node, "a share such as 30% or 0.3")
}

// Keep is a number of seconds. It is negative for "forever".
type Keep int64

// UnmarshalYAML implements yaml.Unmarshaler.
func (k *Keep) UnmarshalYAML(node *yaml.Node) error {
	d, ok := ParseDuration(node.Value)
	if *k = Keep(time.Duration(d) / time.Second); strings.EqualFold(node.Value, "forever") {
		*k = -1
	} else if !ok || *k == 0 {
		return invalid(node, "a length of time such as 24h, or forever")
	}
	return nil
}

// TimeOfDay is written as 02:30.
type TimeOfDay struct{ Hour, Minute int }

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *TimeOfDay) UnmarshalYAML(node *yaml.Node) error {
	at, err := time.Parse("15:04", node.Value)
	if t.Hour, t.Minute = at.Hour(), at.Minute(); err != nil {
		return invalid(node, "a time of day such as 02:30")
	}
	return nil
}

// In returns what finds that time on a day in a zone, or nil if t is.
func (t *TimeOfDay) In(zone Zone) func(day time.Time) time.Time {
	if t == nil {
		return nil
	}
	return func(day time.Time) time.Time {
		day = day.In(cmp.Or(zone.Location, time.UTC))
		return time.Date(day.Year(), day.Month(), day.Day(), t.Hour, t.Minute, 0, 0, day.Location())
	}
}

// Canary is a release.Canary.
type Canary release.Canary

// UnmarshalYAML implements yaml.Unmarshaler.
func (c *Canary) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(c, node, Canary(release.CanaryOff), Canary(release.CanaryManual), Canary(release.CanaryAuto))
}

func numberUpTo[T ~int](into *T, node *yaml.Node, most int) error {
	n, err := strconv.Atoi(node.Value)
	if *into = T(n); err != nil || n < 1 || n > most {
		return invalid(node, fmt.Sprint("a whole number from 1 to ", most))
	}
	return nil
}

// Shards is a number of them.
type Shards int

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Shards) UnmarshalYAML(node *yaml.Node) error { return numberUpTo(s, node, release.MaxShards) }

// BloomBits is the size of a bloom filter, for each key.
type BloomBits int

// UnmarshalYAML implements yaml.Unmarshaler.
func (b *BloomBits) UnmarshalYAML(node *yaml.Node) error { return numberUpTo(b, node, 64) }
