package bitmap

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"
)

func TestEncodesWhatDorisWrites(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/contracts/doris-vectors.json")
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("ROSTER_TEST_SHARED") != "required" {
		t.Skip("the recorded vectors are not in a folder named shared beside the repository")
	}
	var vectors struct {
		Bitmaps []struct {
			Type       string
			Base64     []byte
			Values     []uint64
			RecordedAs string `json:"recorded_as"`
		}
	}
	if err := errors.Join(err, json.Unmarshal(data, &vectors)); err != nil || len(vectors.Bitmaps) == 0 {
		t.Fatal("no vectors:", err)
	}
	for _, vector := range vectors.Bitmaps {
		if vector.RecordedAs != "output" {
			continue
		}
		set := Set{}
		for _, member := range vector.Values {
			set.Add(member)
		}
		code := vector.Base64[0]
		form := Form{SmallSets: code == smallSet, Version2: code >= bitmap32V2, Runs: true}
		// A small set comes in any order, so one of many tries must match.
		var tries [][]byte
		for range 64 {
			encoded, err := set.Encode(form)
			if err != nil {
				t.Fatal(err)
			}
			tries = append(tries, encoded)
		}
		if !slices.ContainsFunc(tries, func(got []byte) bool { return bytes.Equal(got, vector.Base64) }) {
			t.Errorf("%s %v:\n got %x\nwant %x", vector.Type, vector.Values, tries[0], vector.Base64)
		}
	}
}

func TestVaryingFormsReachEveryType(t *testing.T) {
	next, err := Forms("vary")
	if err != nil {
		t.Fatal(err)
	}
	var codes []byte
	for _, members := range [][]uint64{{}, {1}, {1 << 32}, {1, 2}, {1, 1 << 32}} {
		set := Set{}
		for _, member := range members {
			set.Add(member)
		}
		for range 200 {
			encoded, err := set.Encode(next())
			if err != nil {
				t.Fatal(err)
			}
			codes = append(codes, encoded[0])
		}
	}
	slices.Sort(codes)
	if got, want := slices.Compact(codes), []byte{0, 1, 2, 3, 4, 5, 12, 13}; !bytes.Equal(got, want) {
		t.Errorf("types %v, want %v", got, want)
	}
}
