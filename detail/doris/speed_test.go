package doris

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	coupons "github.com/roster/roster/internal/workload"
	"github.com/roster/roster/objstore"
)

// batchesOf gives the benchmark's workload under counters, or as a topic would under the clock.
func batchesOf(events uint64, order roster.Ordering) (batches []*roster.Batch) {
	w := coupons.New(coupons.Coupons(1, events))
	for row := range events {
		if row%4096 == 0 {
			batches = append(batches, new(roster.Batch))
		}
		b, e := batches[len(batches)-1], w.Event(row)
		rank := roster.Rank(e.Seq, 0, e.Remove)
		if order == roster.Clock {
			rank = roster.Rank(1_800_000_000_000_000_000+row/100*1_000_000, 1<<62+row<<20, e.Remove)
		}
		b.AppendRow(b.DimIndex(roster.DefaultDim), e.Item, e.Member, rank)
	}
	return batches
}

// BenchmarkEncode spells, compresses and sends rows to a back end that discards them.
func BenchmarkEncode(b *testing.B) {
	var unsent, received atomic.Int64
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		received.Add(n)
		fmt.Fprintf(w, `{"Status":"Success","NumberLoadedRows":%d}`, unsent.Swap(0))
	}))
	defer sink.Close()
	_, port, _ := net.SplitHostPort(sink.Listener.Addr().String())
	address, err := ParseAddress("doris://127.0.0.1/db?http_port=" + port)
	must(b, err)
	s := (&Cluster{address: address, http: new(http.Transport), rebuild: new(workload)}).store(listing{})
	for _, order := range []roster.Ordering{roster.Counter, roster.Clock} {
		const events = 10_000_000
		batches := batchesOf(events, order)
		b.Run(string(order), func(b *testing.B) {
			received.Store(0)
			for b.Loop() {
				w := (&stage{store: s}).Writer(1).(*writer)
				for _, batch := range batches {
					unsent.Add(int64(len(batch.Item)))
					must(b, w.Write(b.Context(), batch))
				}
				must(b, w.send(b.Context(), s.bulk(), &w.encoder))
			}
			b.ReportMetric(events*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mrows/s")
			b.ReportMetric(float64(received.Load())/events/float64(b.N), "bytes/row")
		})
	}
}

// canned is a database driver that answers any query with the rows in it.
type canned struct {
	driver.Conn
	rows [][]driver.Value
}

func (c *canned) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c *canned) Driver() driver.Driver                        { return nil }
func (c *canned) Close() error                                 { return nil }
func (c *canned) Columns() []string                            { return make([]string, 4) }

func (c *canned) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return c, nil
}

func (c *canned) Next(into []driver.Value) error {
	if len(c.rows) == 0 {
		return io.EOF
	}
	copy(into, c.rows[0])
	c.rows = c.rows[1:]
	return nil
}

// replaying is an embedded store whose aggregates are prepared once as Doris would
// send them, and then come through the Doris store's own reading.
type replaying struct {
	detail.Store
	doris   *Store
	source  *canned
	results map[roster.Span][][]driver.Value
}

func (r replaying) Aggregate(ctx context.Context, s detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	if !s.All {
		return nil
	}
	if r.results[span] == nil {
		err := r.Store.Aggregate(ctx, s, span, func(g *detail.Group) error {
			portable := new(delta.Encoder).Append(nil, g.Live)
			cell := slices.Concat(binary.AppendUvarint([]byte{bitmap64Form}, le.Uint64(portable)), portable[8:])
			r.results[span] = append(r.results[span], []driver.Value{int64(g.Item), []byte(g.Dim), int64(1), base64.StdEncoding.AppendEncode(nil, cell)})
			return nil
		})
		if err != nil {
			return err
		}
	}
	r.source.rows = r.results[span]
	return r.doris.Aggregate(ctx, s, span, visit)
}

// BenchmarkDecode rebuilds from prepared bitmaps into synced, published files, in an emptied folder.
func BenchmarkDecode(b *testing.B) {
	ctx := b.Context()
	store, err := embedded.Open(ctx, b.TempDir(), embedded.Options{})
	must(b, err)
	defer store.Close()
	stage, err := store.Begin(ctx, detail.ReplaceNothing)
	must(b, err)
	w := stage.Writer(1)
	for _, batch := range batchesOf(50_000_000, roster.Counter) {
		must(b, w.Write(ctx, batch))
	}
	must(b, w.Close(ctx))
	_, err = stage.Commit(ctx, detail.Commit{Schema: roster.Schema{Dims: map[string]roster.Type{roster.DefaultDim: roster.Int}}})
	must(b, err)
	source := new(canned)
	cluster := &Cluster{address: Address{Timeout: time.Minute}, rebuild: &workload{db: sql.OpenDB(source), heavy: semaphore.NewWeighted(1)}}
	prepared := replaying{store, cluster.store(listing{}), source, map[roster.Span][][]driver.Value{}}
	out := b.TempDir()
	rebuild := func() uint64 {
		must(b, os.RemoveAll(out))
		e := export.New(prepared, objstore.Dir(out), export.Options{Workers: 1, Limits: Limits()})
		defer e.Close()
		result, err := e.Rebuild(ctx)
		must(b, err)
		return result.Manifest.Members
	}
	members := rebuild()
	for b.Loop() {
		rebuild()
	}
	b.ReportMetric(float64(members)*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mmembers/s")
}
