package detail

import (
	"cmp"
	"maps"
	"time"
)

// Kind is a way in which events reach a dataset.
type Kind string

// The kinds of source. The first two are also their one source's name.
const (
	Files  Kind = "load"
	HTTP   Kind = "http"
	Kafka  Kind = "kafka"
	Folder Kind = "folder"
)

// Source is the account of one source. It is committed with the rows, so it is
// exact after any crash.
type Source struct {
	Kind  Kind  `json:"kind"`
	Tally Tally `json:"tally"`
	// Inputs counts the bodies, files or loads of files that have landed.
	Inputs  uint64           `json:"inputs,omitempty"`
	Topic   string           `json:"topic,omitempty"`
	TopicID string           `json:"topic_id,omitempty"`
	Cursors map[int32]Cursor `json:"cursors,omitempty"` // by partition
	// Partitions is how many the topic had when it was first read.
	Partitions int32 `json:"partitions,omitempty"`
}

// Cursor is how far a partition has landed.
type Cursor struct {
	First int64 `json:"first"` // the least offset ever read
	Next  int64 `json:"next"`
	// Time is the highest so far, below which no later offset ranks.
	Time uint64 `json:"time,omitempty"`
	// Reached is the highest that Next has been. After a rewind, ReachedTime is
	// what Time was there.
	Reached     int64  `json:"reached"`
	ReachedTime uint64 `json:"reached_time,omitempty"`
}

// Plus returns the account after more, whose cursors replace those of s.
func (s Source) Plus(more Source) Source {
	sum := Source{
		Kind: cmp.Or(more.Kind, s.Kind), Tally: s.Tally.Plus(more.Tally), Inputs: s.Inputs + more.Inputs,
		Topic: cmp.Or(more.Topic, s.Topic), TopicID: cmp.Or(more.TopicID, s.TopicID), Cursors: s.Cursors,
		Partitions: cmp.Or(s.Partitions, more.Partitions),
	}
	if len(more.Cursors) > 0 {
		sum.Cursors = make(map[int32]Cursor, len(s.Cursors))
		maps.Copy(sum.Cursors, s.Cursors)
		maps.Copy(sum.Cursors, more.Cursors)
	}
	return sum
}

// Notice tells an exporter that a load has landed. It only saves time: the
// journal has all that is needed.
type Notice struct {
	Load    LoadID    `json:"-"`
	Arrived time.Time `json:"-"` // of its first event
	Rows    uint64    `json:"rows,omitempty"`
	// Paused and Deleted are the items for the fast lane.
	Paused  []uint64 `json:"paused,omitempty"`
	Deleted []uint64 `json:"deleted,omitempty"`
	// OnlyUrgent means that the load holds nothing else.
	OnlyUrgent bool `json:"only_urgent,omitempty"`
	// Hurry asks that the load wait for no window and no item's rate.
	Hurry bool `json:"hurry,omitempty"`
}
