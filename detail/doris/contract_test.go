package doris_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/detail/doris/doristest"
)

var (
	server       doristest.Server
	must, expect = detailtest.Must, detailtest.Expect
)

func TestMain(m *testing.M) {
	status := m.Run()
	server.Stop()
	os.Exit(status)
}

// process is a store with connections of its own.
type process struct{ *doris.Store }

func (p process) Close() error { return p.Cluster.Close() }

func openAt(ctx context.Context, address doris.Address) (process, error) {
	cluster, err := doris.Connect(ctx, address)
	if err != nil {
		return process{}, err
	}
	store, err := cluster.OpenOrCreate(ctx, "default")
	return process{store}, err
}

func open(t *testing.T, d doristest.Database, parameters string) process {
	t.Helper()
	p, err := openAt(t.Context(), d.Address(t, parameters))
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func TestContract(t *testing.T) {
	server.Database(t)
	detailtest.Run(t, func(t detailtest.T) func() (detail.Store, error) {
		address := server.Database(t).Address(t, "")
		return func() (detail.Store, error) { return openAt(t.Context(), address) }
	})
}

func TestContractUnderFaults(t *testing.T) {
	server.StandIn(t)
	t.Parallel()
	seed := 0
	detailtest.Run(t, func(t detailtest.T) func() (detail.Store, error) {
		d := server.StandIn(t)
		seed++
		d.SetFaults(t, doristest.AllFaults(seed, 0.01))
		return func() (detail.Store, error) { return openAt(t.Context(), d.Address(t, "")) }
	})
}

func TestCheck(t *testing.T) {
	d := server.Database(t)
	var findings int
	must(t, doris.Check(t.Context(), d.Address(t, ""), func(f doris.Finding) {
		if findings++; !f.OK && !strings.Contains(f.Assumption, "workload groups") {
			t.Errorf("%+v", f)
		}
	}))
	if findings != 14 {
		t.Errorf("%d assumptions were tried", findings)
	}
}
