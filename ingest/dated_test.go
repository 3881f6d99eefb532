package ingest

import (
	"testing"
	"time"
)

func TestDateOf(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	for path, want := range map[string]string{
		"skus-2027-01-03.csv":                         "2027-01-02T16:00:00Z",
		"t/dt=20270103/part-00000.parquet":            "2027-01-02T16:00:00Z",
		"t/dt=2027-01-03/s_20270103T093000Z.csv":      "2027-01-03T09:30:00Z",
		"t/dt=2027-01-03/20270104_021500_00012_abcde": "2027-01-02T16:00:00Z",
		"t/year=2027/month=1/day=3/000000_0":          "2027-01-02T16:00:00Z",
		"20270103093000.csv":                          "2027-01-03T01:30:00Z",
		"backup-2027-01-03/skus.csv":                  "", // not a partition
		"order-120270103.csv":                         "",
		"2027-13-03.csv":                              "",
	} {
		got := ""
		if seq, found := dateOf(path, zone); found {
			got = time.Unix(0, int64(seq)).UTC().Format(time.RFC3339)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
