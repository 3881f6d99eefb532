package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/roster/roster/internal/shared"
	"github.com/roster/roster/internal/workload"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"roster": main}) }

func runScripts(t *testing.T, dir string, env ...string) {
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS ARGS... runs roster and checks its exact status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("roster", args[1:]...)); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("the status is %d, want %s", status, args[0])
				}
			},
			// cut GLOB truncates the first file that matches.
			"cut": func(ts *testscript.TestScript, _ bool, args []string) {
				paths, err := filepath.Glob(ts.MkAbs(args[0]))
				ts.Check(err)
				ts.Check(os.Truncate(paths[0], 10))
			},
		},
	})
}

func TestVerbs(t *testing.T) { runScripts(t, "testdata") }

func TestRealCoupons(t *testing.T) {
	runScripts(t, "testdata/shared", "DATA="+shared.Path(t, "completejourney"))
}

func roster(t *testing.T, data string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "roster", append(args, "--data", data)...)
}

func output(t *testing.T, data string, args ...string) string {
	t.Helper()
	out, err := roster(t, data, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("roster %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func digest(t *testing.T, data string) string {
	t.Helper()
	_, after, _ := strings.Cut(output(t, data, "verify"), "digest ")
	return after[:16]
}

// After kill -9 at any moment the last version is whole, the next command
// works, and loading again gives what an undisturbed load gives.
func TestKilledLoads(t *testing.T) {
	dir := t.TempDir()
	var inputs [2]string
	for i := range inputs {
		inputs[i] = filepath.Join(dir, strconv.Itoa(i)+".parquet")
		if err := workload.Write(inputs[i], workload.New(workload.Coupons(uint64(i), 300_000)).All()); err != nil {
			t.Fatal(err)
		}
	}
	base, clean := filepath.Join(dir, "base"), filepath.Join(dir, "clean")
	output(t, base, "load", inputs[0])
	output(t, clean, "load", inputs[0])
	start := time.Now()
	output(t, clean, "load", inputs[1])
	took, before, after := time.Since(start), digest(t, base), digest(t, clean)

	random := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		data, delay := t.TempDir(), time.Duration(random.Int64N(int64(took)))
		load := roster(t, data, "load", inputs[1])
		if err := errors.Join(os.CopyFS(data, os.DirFS(base)), load.Start()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(delay)
		_ = load.Process.Kill() // it may have finished
		_ = load.Wait()
		if got := digest(t, data); got != before && got != after {
			t.Fatalf("killed after %v: the digest is %s, want %s or %s", delay, got, before, after)
		}
		if output(t, data, "load", inputs[1]); digest(t, data) != after {
			t.Fatalf("killed after %v: loading again gave another result", delay)
		}
	}
}

func TestRejectsPipeIntoALoad(t *testing.T) {
	data := t.TempDir()
	load := roster(t, data, "load", "-")
	load.Stdin = strings.NewReader("item,member\n1,1\n" + strings.Repeat("2,9e+05\n", 5000))
	if err := load.Run(); load.ProcessState.ExitCode() != 3 {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	pipe := exec.CommandContext(ctx, "sh", "-c", `roster rejects --data "$0" | sed 's/.*/2,900000/' | roster load - --columns item,member --data "$0"`, data)
	pipe.WaitDelay = time.Second
	if out, err := pipe.CombinedOutput(); err != nil || output(t, data, "get", "2") != "900000\n" {
		t.Fatalf("%v\n%s", err, out)
	}
}
