package doris_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/internal/service"
)

func event(op roster.Op, item, seq uint64, members ...uint64) roster.Event {
	return roster.Event{Op: op, Item: item, Dim: "member", Seq: seq, Members: members}
}

func load(events ...roster.Event) detailtest.Load {
	return detailtest.Load{Events: events, BatchEvents: 100}
}

func TestFailuresAreClearAndHoldNoSecret(t *testing.T) {
	d := server.Database(t)
	name := func(table string) string { return "`" + d.Name + "`.`" + table + "`" }
	floors := open(t, d, "").Table("floors")
	for _, c := range []struct {
		want   string
		change func(*doris.Address)
	}{
		{"check the user and the password", func(a *doris.Address) { a.Password = func() string { return "wrong-secret" } }},
		{"cannot connect to doris://127.0.0.1", func(a *doris.Address) { a.Frontends = []string{service.Loopback(service.FreePort())} }},
		{"http_port", func(a *doris.Address) { a.HTTPPort = fmt.Sprint(service.FreePort()) }},
		{"set backend", func(a *doris.Address) { a.Backend = service.Loopback(service.FreePort()) }},
		{"no workload group absent", func(a *doris.Address) { a.StreamGroup = "absent" }},
		{floors + " of dataset default is missing", func(*doris.Address) { d.Exec(t, "DROP TABLE "+name(floors)+" FORCE") }},
		{"newer roster", func(*doris.Address) {
			d.Exec(t, "INSERT INTO "+name("roster_stores")+" (`name`, `turn`, `format`, `prefix`) SELECT 'default', 9, 2, 'x'")
		}},
	} {
		address := d.Address(t, "patience=1s")
		password := address.Password()
		c.change(&address)
		p, err := openAt(t.Context(), address)
		if err == nil {
			_, err = load(event(roster.Add, 1, 1, 1)).Commit(t.Context(), p)
		}
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "wrong-secret") || password != "" && strings.Contains(text, password) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestAFrontEndThatIsDownIsPassedOver(t *testing.T) {
	address := server.Database(t).Address(t, "")
	address.Frontends = append([]string{service.Loopback(service.FreePort())}, address.Frontends...)
	p, err := openAt(t.Context(), address)
	must(t, err)
	defer p.Close()
	load(event(roster.Add, 1, 1, 1)).Land(t, p)
}

func TestACommittedLoadIsAlwaysFinished(t *testing.T) {
	d := server.StandIn(t)
	writer, rescuer := open(t, d, "lease=1s"), open(t, d, "lease=1s")
	first, second := event(roster.Add, 1, 1, 1, 2), event(roster.Replace, 1, 2, 2, 3)
	load(first).Land(t, writer)
	must(t, writer.MarkExported(t.Context(), detailtest.Pending(t, writer), 1, nil))
	for table, inDoubt := range map[string]bool{"staged": false, "floors": true} {
		d.SetFaults(t, doristest.Faults{"refuse_table": table})
		if _, err := load(second).Commit(t.Context(), writer); err == nil || errors.Is(err, detail.ErrInDoubt) != inDoubt {
			t.Fatalf("with %s refused, got %v", table, err)
		}
	}
	d.SetFaults(t, nil)
	if must(t, rescuer.Rescue(t.Context())); len(detailtest.Pending(t, rescuer)) > 0 {
		t.Fatal("a load counts before it is whole, or was taken from a writer that may be alive")
	}
	rescuer.SkipAhead(2 * time.Second)
	must(t, rescuer.Rescue(t.Context()))
	followed := model.Resolve([]roster.Event{first})
	detailtest.Apply(t, rescuer, detail.Selection{Loads: detailtest.Pending(t, rescuer)}, followed, nil)
	expect(t, "the rescued load's changes", followed, model.Resolve([]roster.Event{first, second}))
}

func TestProcessesThatStartAtOnce(t *testing.T) {
	d := server.Database(t)
	var all errgroup.Group
	var mu sync.Mutex
	ids, landed := map[detail.LoadID]bool{}, map[roster.Ordering]int{}
	for i := range 6 {
		all.Go(func() error {
			p, err := openAt(t.Context(), d.Address(t, ""))
			if err != nil {
				return err
			}
			defer p.Close()
			stage, c, err := load(event(roster.Add, 1, 1, uint64(i))).Stage(t.Context(), p)
			if err != nil {
				return err
			}
			c.Schema.Order, c.Tally = []roster.Ordering{roster.Counter, roster.Clock}[i%2], detail.Tally{Read: 1}
			_, err = stage.Commit(t.Context(), c)
			mu.Lock()
			defer mu.Unlock()
			if ids[stage.ID()] = true; err == nil {
				landed[c.Schema.Order]++
			} else if !errors.Is(err, roster.ErrInput) {
				return err
			}
			return nil
		})
	}
	must(t, all.Wait())
	state, err := open(t, d, "").State(t.Context())
	if must(t, err); len(ids) != 6 || len(landed) > 1 || int(state.Tally.Read) != landed[state.Schema.Order] {
		t.Fatalf("the ids are %v; %v landed, and the state is %+v", ids, landed, state)
	}
}

func TestALeaseHasOneHolder(t *testing.T) {
	d := server.Database(t)
	var all errgroup.Group
	var holding sync.Mutex
	for range 4 {
		p := open(t, d, "")
		all.Go(func() error {
			for turns := 0; turns < 5; time.Sleep(3 * time.Millisecond) {
				err := p.Hold(t.Context(), "work", func(_ context.Context, l detail.Lease) error {
					if turns++; !holding.TryLock() || l.Seized() {
						return errors.New("two hold it")
					}
					defer holding.Unlock()
					time.Sleep(5 * time.Millisecond)
					return nil
				})
				if err != nil && !errors.Is(err, detail.ErrTaken) {
					return err
				}
			}
			return nil
		})
	}
	must(t, all.Wait())
}

func TestOldAccountsAreFoldedAndAbandonedRowsDropped(t *testing.T) {
	d := server.Database(t)
	for next := range int64(3) {
		p := open(t, d, "")
		stage, c, err := load(event(roster.Add, 1, 1, 1)).Stage(t.Context(), p)
		must(t, err)
		c.Tally, c.Accounts = detail.Tally{Read: 1}, map[string]detail.Source{"topic": {Inputs: 1, Cursors: map[int32]detail.Cursor{0: {Next: 9 - next}}}}
		_, err = stage.Commit(t.Context(), c)
		must(t, err)
	}
	p := open(t, d, "")
	d.Exec(t, fmt.Sprintf("INSERT INTO `%s`.`%s` (`load_id`, `kind`, `item`, `member`, `dim`, `seq`, `tie`, `body`) SELECT 5, 0, 1, 1, 'a', 1, 1, ''", d.Name, p.Table("staged")))
	before, err := p.State(t.Context())
	must(t, err)
	p.SkipAhead(time.Hour)
	must(t, p.Tidy(t.Context()))
	after, err := open(t, d, "").State(t.Context())
	accounts, staged := p.Litter(t)
	if must(t, err); fmt.Sprint(after) != fmt.Sprint(before) || after.Loads != 3 || after.Sources["topic"].Cursors[0].Next != 7 || accounts != 0 || staged != 3 {
		t.Fatalf("before: %+v\nafter: %+v\nwith %d accounts and %d staged loads", before, after, accounts, staged)
	}
}

// tap passes connections on, and keeps what the clients say.
type tap struct {
	sync.Mutex
	said strings.Builder
}

func (p *tap) Write(data []byte) (int, error) {
	p.Lock()
	defer p.Unlock()
	return p.said.Write(data)
}

func (p *tap) serve(listener net.Listener, to string) {
	for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
		if out, err := net.Dial("tcp", to); err == nil {
			go func() { _, _ = io.Copy(in, out) }()
			go func() { _, _ = io.Copy(io.MultiWriter(p, out), in); _ = out.Close() }()
		}
	}
}

// TestCheck shows that the statement works.
func TestAQueryThatIsGivenUpIsKilled(t *testing.T) {
	address, wire := server.StandIn(t).Address(t, ""), new(tap)
	listener, err := net.Listen("tcp", service.Loopback(0))
	must(t, err)
	defer listener.Close()
	go wire.serve(listener, address.Frontends[0])
	address.Frontends = []string{listener.Addr().String()}
	p, err := openAt(t.Context(), address)
	must(t, err)
	defer p.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := p.Sleep(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	wire.Lock()
	defer wire.Unlock()
	trace := regexp.MustCompile(`trace_id:(\w+)"\) \*/ SLEEP`).FindStringSubmatch(wire.said.String())
	if trace == nil || !strings.Contains(wire.said.String(), `KILL QUERY "`+trace[1]+`"`) {
		t.Fatalf("the query %q runs on", trace)
	}
}

func TestRowsBecomeJSONLines(t *testing.T) {
	p := open(t, server.Database(t), "")
	load(roster.Event{Item: roster.MaxID, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(`[1, "a"]`)}}).Land(t, p)
	for isList, want := range map[bool]string{true: `"body":[1,"a"]`, false: `"body":"[1, \"a\"]"`} {
		lines := p.AttrsAsLines(t.Context(), func(column string) bool { return isList && column == "body" })
		text, err := io.ReadAll(lines)
		if must(t, errors.Join(err, lines.Close())); !strings.HasPrefix(string(text), "{"+want+`,"item":"9223372036854775807"`) {
			t.Errorf("got %s", text)
		}
	}
}

func TestARowThatIsOverwrittenJustBeforeItsQuery(t *testing.T) {
	d := server.Database(t)
	p, removal := open(t, d, ""), load(event(roster.Remove, 1, 2, 2))
	selection, free := detail.Selection{Loads: []detail.LoadID{removal.Land(t, p)}}, p.Occupy(t)
	var later errgroup.Group
	later.Go(func() error {
		defer free()
		time.Sleep(300 * time.Millisecond)
		_, err := removal.Commit(t.Context(), p)
		return err
	})
	followed := model.Resolve([]roster.Event{event(roster.Add, 1, 1, 2)})
	detailtest.Apply(t, p, selection, followed, nil)
	must(t, later.Wait())
	expect(t, "the first removal's changes", followed, model.NewState())
}
