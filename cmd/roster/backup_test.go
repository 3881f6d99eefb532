package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// After kill -9 the dataset has the old store or the restored one, and the old one is never lost.
func TestKilledRestores(t *testing.T) {
	dir := t.TempDir()
	base, saved, input := filepath.Join(dir, "base"), filepath.Join(dir, "saved"), filepath.Join(dir, "a.csv")
	if err := os.WriteFile(input, []byte("item,member\n1,1\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	output(t, base, "load", input)
	output(t, base, "backup", saved)
	output(t, base, "load", input) // it changes nothing but the count of loads
	took, random := time.Minute, rand.New(rand.NewPCG(1, 1))
	for round := range 8 {
		data := t.TempDir()
		restore := roster(t, data, "restore", saved, "--force")
		if err := errors.Join(os.CopyFS(data, os.DirFS(base)), restore.Start()); err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		if round > 0 {
			time.Sleep(time.Duration(random.Int64N(int64(took))))
			_ = restore.Process.Kill() // it may have finished
		}
		if err := restore.Wait(); round == 0 {
			if took = time.Since(start); err != nil {
				t.Fatal(err)
			}
		}
		output(t, data, "verify")
		if strings.Contains(output(t, data, "status", "--json"), `"loads":2,`) {
			output(t, data, "restore", saved, "--force")
		}
		if err := os.Rename(filepath.Join(data, "store", ".replaced-default"), filepath.Join(data, "store", "old")); err != nil {
			t.Fatal(err)
		}
		if now, old := output(t, data, "status", "--json"), output(t, data, "status", "--json", "--dataset", "old"); !strings.Contains(now, `"loads":1,`) || !strings.Contains(old, `"loads":2,`) {
			t.Fatalf("the store is %s\nand the old one %s", now, old)
		}
	}
}
