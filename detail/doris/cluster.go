package doris

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/semaphore"
)

// The workload groups that are used if the cluster has them.
const (
	usualStreamGroup  = "roster_stream"
	usualRebuildGroup = "roster_rebuild"
)

const (
	dialTimeout = 5 * time.Second
	// bulkInsertLimit is long, since a committed load must enter the tables whatever its size.
	bulkInsertLimit = 4 * time.Hour
)

// Cluster is a connection to one database. It is safe for concurrent use.
type Cluster struct {
	address         Address
	stream, rebuild *workload
	http            *http.Transport
	frontend        atomic.Int64 // that last answered

	clock sync.Mutex
	asked time.Time // when the server last told its time
	told  time.Time
}

// workload is the connections of one workload group.
type workload struct {
	group       string
	insertLimit time.Duration
	db          *sql.DB
	heavy       *semaphore.Weighted // bounds the statements that read member rows
}

// Connect fails at once if the cluster cannot be reached or refuses the login.
func Connect(ctx context.Context, address Address) (_ *Cluster, err error) {
	c := &Cluster{address: address, http: &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: 10 * time.Second,
	}}
	first, err := c.newWorkload("", address.Timeout)
	if err != nil {
		return nil, err
	}
	defer first.db.Close()
	greeting, cancel := context.WithTimeout(ctx, time.Duration(1+len(address.Frontends))*dialTimeout)
	defer cancel()
	if err = first.db.PingContext(greeting); err != nil {
		return nil, c.refusal(err)
	}
	if err = c.greetHTTP(greeting); err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	groups, err := c.workloadGroups(ctx, first)
	if err != nil {
		return nil, err
	}
	choose := func(named, usual string, insertLimit time.Duration) (*workload, error) {
		if slices.Contains(groups, cmp.Or(named, usual)) {
			return c.newWorkload(cmp.Or(named, usual), insertLimit)
		} else if named != "" {
			return nil, fmt.Errorf("%s has no workload group %s that user %s may use", address, named, address.User)
		}
		return c.newWorkload("", insertLimit)
	}
	if c.stream, err = choose(address.StreamGroup, usualStreamGroup, address.Timeout); err == nil {
		c.rebuild, err = choose(address.RebuildGroup, usualRebuildGroup, max(address.Timeout, bulkInsertLimit))
	}
	if err == nil {
		err = c.setClock(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// greetHTTP passes on any answer from a front end's API, as the database may not exist yet.
func (c *Cluster) greetHTTP(ctx context.Context) (err error) {
	for range c.address.Frontends {
		if err = c.call(ctx, http.MethodGet, "get_load_state", url.Values{"label": {newLabel()}}, nil, nil, new(reply)); err == nil {
			break
		}
	}
	return err
}

func (c *Cluster) refusal(err error) error {
	if denied, ok := errors.AsType[*mysql.MySQLError](err); ok && denied.Number == 1045 {
		return fmt.Errorf("%s refused the login of user %s; check the user and the password", c.address, c.address.User)
	}
	return fmt.Errorf("cannot connect to %s, which must be a front end's MySQL port: %w", c.address, err)
}

func (c *Cluster) newWorkload(group string, insertLimit time.Duration) (*workload, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr = c.address.User, c.address.Password(), c.address.Frontends[0]
	config.InterpolateParams, config.Logger, config.DialFunc = true, &mysql.NopLogger{}, c.dial
	config.WriteTimeout = c.address.Patience
	seconds := func(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }
	config.Params = map[string]string{
		"enable_strong_consistency_read": "true", "enable_sql_cache": "false", "enable_insert_strict": "true",
		"query_timeout": seconds(c.address.Timeout), "insert_timeout": seconds(insertLimit), "group_commit": "'off_mode'",
	}
	if group != "" {
		config.Params["workload_group"] = "'" + group + "'"
	}
	if c.address.TLS {
		config.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		config.TLS.ServerName, _, _ = net.SplitHostPort(config.Addr)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(c.address.Queries + 4)
	db.SetConnMaxIdleTime(time.Minute)
	return &workload{group, insertLimit, db, semaphore.NewWeighted(int64(c.address.Queries))}, nil
}

// dial tries each front end, beginning with the one that last answered.
func (c *Cluster) dial(ctx context.Context, network, _ string) (conn net.Conn, err error) {
	hosts, first := c.address.Frontends, int(c.frontend.Load())
	for i := first; i < first+len(hosts); i++ {
		if conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, hosts[i%len(hosts)]); err == nil {
			c.frontend.Store(int64(i))
			break
		}
	}
	return conn, err
}

func (c *Cluster) workloadGroups(ctx context.Context, w *workload) (names []string, err error) {
	err = session{Cluster: c, workload: w}.each(ctx, statement{name: "workload groups"}, func(r *row) error {
		names = append(names, r.text(1))
		return nil
	})
	return names, err
}

// setClock reads the server's time, unless that was done lately. Leases and ids go
// by it, so that they do not depend on each machine's clock.
func (c *Cluster) setClock(ctx context.Context) error {
	c.clock.Lock()
	fresh := time.Since(c.asked) < time.Minute
	c.clock.Unlock()
	if fresh {
		return nil
	}
	return c.shared().each(ctx, statement{name: "time"}, func(r *row) error {
		seconds, err := strconv.ParseFloat(r.text(0), 64)
		c.clock.Lock()
		defer c.clock.Unlock()
		if err == nil {
			c.asked, c.told = time.Now(), time.UnixMilli(int64(seconds*1000))
		}
		return err
	})
}

func (c *Cluster) now() time.Time {
	c.clock.Lock()
	defer c.clock.Unlock()
	return c.told.Add(time.Since(c.asked))
}

// shared is a session on the tables that a database's datasets share.
func (c *Cluster) shared() session { return session{Cluster: c, workload: c.stream} }

func (c *Cluster) String() string { return c.address.String() }

// Close drops the connections.
func (c *Cluster) Close() (err error) {
	c.http.CloseIdleConnections()
	for _, w := range []*workload{c.stream, c.rebuild} {
		if w != nil {
			err = errors.Join(err, w.db.Close())
		}
	}
	return err
}
