package release

import (
	"cmp"
	"time"
)

// Canary says how versions get from the canary channel to all readers.
type Canary string

// The canary modes. The zero value is off.
const (
	CanaryOff    Canary = "off"
	CanaryManual Canary = "manual"
	CanaryAuto   Canary = "auto"
)

// Policy is the settings that live in the manifest, so that a process with no config
// file undoes none of them. A zero field is not set.
type Policy struct {
	Shards      int    `json:"shards,omitempty"` // 1 is none
	BloomBits   int    `json:"bloom_bits,omitempty"`
	Canary      Canary `json:"canary,omitempty"`
	KeepSeconds int64  `json:"keep_seconds,omitempty"` // how far back an operator can go; negative keeps all
}

// Over returns old with what p sets.
func (p Policy) Over(old Policy) Policy {
	return Policy{cmp.Or(p.Shards, old.Shards), cmp.Or(p.BloomBits, old.BloomBits), cmp.Or(p.Canary, old.Canary), cmp.Or(p.KeepSeconds, old.KeepSeconds)}
}

// HasCanary reports whether versions await promotion.
func (p Policy) HasCanary() bool { return p.Canary == CanaryManual || p.Canary == CanaryAuto }

// Keep returns how far back an operator can go. It is negative if every version is kept.
func (p Policy) Keep() time.Duration {
	return cmp.Or(time.Duration(p.KeepSeconds)*time.Second, 24*time.Hour)
}
