// Command standin is an in-memory stand-in for Apache Doris, for tests.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster/standin/internal/bitmap"
	"github.com/roster/roster/standin/internal/frontend"
	"github.com/roster/roster/standin/internal/httpapi"
	"github.com/roster/roster/standin/internal/query"
	"github.com/roster/roster/standin/internal/store"
)

const user = "root"

// addresses is the line that says that the stand-in is ready.
type addresses struct {
	MySQL   string `json:"mysql"`
	HTTP    string `json:"http"`
	Backend string `json:"backend"`
}

type options struct {
	listen   addresses
	password string
	limits   store.Limits
	release  query.Release
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	go func() {
		// A test that dies closes the pipe, and so leaves no server behind.
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("standin", flag.ExitOnError)
	flags.StringVar(&o.listen.MySQL, "mysql", "127.0.0.1:0", "address of the MySQL port")
	flags.StringVar(&o.listen.HTTP, "http", "127.0.0.1:0", "address of the frontend's HTTP port")
	flags.StringVar(&o.listen.Backend, "backend", "127.0.0.1:0", "address of the backend's HTTP port")
	flags.StringVar(&o.password, "password", "", "password of the user root")
	flags.IntVar(&o.limits.Labels, "max-labels", 2000, "finished labels that a database remembers")
	flags.IntVar(&o.limits.Transactions, "max-transactions", 1000, "open transactions in a database")
	flags.IntVar(&o.limits.Versions, "max-versions", 2000, "unmerged versions of a table")
	flags.DurationVar(&o.limits.CompactAfter, "compact-after", time.Second, "age at which a version is merged and its delete signs go")
	flags.Int64Var(&o.limits.BodyBytes, "max-body", 10240<<20, "bytes in one Stream Load")
	flags.BoolVar(&o.release.DropsNegatives, "drop-negatives", false, "make bitmap_agg drop negative values rather than wrap them")
	form := flags.String("bitmap-form", "vary", "bytes of a bitmap: vary, v1, v2 or set")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	o.release.BitmapForm, err = bitmap.Forms(*form)
	return o, err
}

// listen takes only loopback addresses, because the test controls have no password.
func listen(address string) (net.Listener, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address with a port", address)
	}
	return net.Listen("tcp", address)
}

// run serves until ctx ends.
func run(ctx context.Context, args []string, stdout io.Writer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	var listeners [3]net.Listener
	for i, address := range []*string{&o.listen.MySQL, &o.listen.HTTP, &o.listen.Backend} {
		if listeners[i], err = listen(*address); err != nil {
			return err
		}
		defer listeners[i].Close()
		*address = listeners[i].Addr().String()
	}
	cluster := store.NewCluster(o.limits)
	sessions := frontend.New(cluster, o.release, user, o.password)
	api := &httpapi.API{Cluster: cluster, User: user, Password: o.password, BackendAddress: o.listen.Backend}
	if err := json.NewEncoder(stdout).Encode(o.listen); err != nil {
		return err
	}

	servers, serving := errgroup.WithContext(ctx)
	context.AfterFunc(serving, func() { listeners[0].Close() })
	servers.Go(func() error { return sessions.Serve(serving, listeners[0]) })
	for i, handler := range []http.Handler{api.Frontend(), api.Backend()} {
		server := &http.Server{Handler: handler}
		context.AfterFunc(serving, func() { server.Close() })
		servers.Go(func() error { return server.Serve(listeners[i+1]) })
	}
	if err := servers.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
