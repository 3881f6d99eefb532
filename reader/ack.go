package reader

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

const (
	ackTimeout   = 5 * time.Second
	problemBytes = 1000
)

// Acknowledger delivers a reader's report of what it serves.
type Acknowledger func(context.Context, release.Ack) error

// AckStore writes acknowledgements to a dataset's folder.
func AckStore(out objstore.Store) Acknowledger {
	return func(ctx context.Context, a release.Ack) error { return release.PutAck(ctx, out, a) }
}

// AckAPI sends acknowledgements to roster's API at base, such as "http://roster:8080".
// token may be empty.
func AckAPI(base, dataset, token string) Acknowledger {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, a release.Ack) error {
		body, err := json.Marshal(a)
		if err != nil {
			return err
		}
		address := strings.TrimSuffix(base, "/") + "/v1/datasets/" + url.PathEscape(dataset) + "/readers/" + url.PathEscape(a.Name)
		request, err := http.NewRequestWithContext(ctx, http.MethodPut, address, bytes.NewReader(body))
		if err != nil {
			return errors.New("the API's address is not a URL") // which may hold a password
		}
		if request.Header.Set("Content-Type", "application/json"); token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := client.Do(request)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		if err != nil {
			return fmt.Errorf("the API at %s: %w", request.URL.Host, err)
		}
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status says enough
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the API at %s answered %s: %q", request.URL.Host, response.Status, bytes.TrimSpace(reason))
		}
		return nil
	}
}

// reporter sends a reader's acknowledgements. Without a name it does nothing.
type reporter struct {
	options *Options
	latest  atomic.Pointer[release.Ack] // without its times
	beating atomic.Int32                // heartbeats that are running
	news    chan struct{}               // for one of them

	sending sync.Mutex // guards what follows
	sent    release.Ack
	due     time.Time
	failing bool
	closed  bool
}

// report notes what is served. A heartbeat sends that, if there is one, so that a slow
// delivery holds up no version.
func (r *reporter) report(ctx context.Context, v *view, digest release.Digest, problem error) {
	o := r.options
	if o.Name == "" {
		return
	}
	a := release.Ack{Format: release.AckFormat, Name: o.Name, Canary: o.Canary, Version: v.Number(), Manifest: v.manifest.Checksum, Digest: digest}
	if o.Shards > 1 {
		a.Shard, a.Shards = o.Shard, o.Shards
	}
	if problem != nil {
		a.Problem = fmt.Sprintf("%.*s", problemBytes, problem)
	}
	if r.latest.Store(&a); r.beating.Load() == 0 {
		r.renew(ctx)
		return
	}
	select {
	case r.news <- struct{}{}:
	default:
	}
}

// renew sends the latest report if it is news, or the last is a quarter spent.
func (r *reporter) renew(ctx context.Context) {
	r.sending.Lock()
	defer r.sending.Unlock()
	if *r.latest.Load() != r.sent || !time.Now().Before(r.due) {
		r.send(ctx, r.options.AckLife)
	}
}

func (r *reporter) send(ctx context.Context, life time.Duration) {
	if r.closed || ctx.Err() != nil {
		return
	}
	a := *r.latest.Load()
	r.sent, r.due = a, time.Now().Add(life/4)
	a.At = time.Now().UTC()
	a.Expires = a.At.Add(life)
	limited, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	err := r.options.Acknowledge(limited, a)
	if err != nil && !r.failing && ctx.Err() == nil {
		r.options.Log.Warn("cannot acknowledge; serving goes on", "reader", a.Name, "version", a.Version, "error", err)
	}
	r.failing = err != nil
}

func (r *reporter) heartbeat(ctx context.Context) {
	if r.options.Name == "" {
		<-ctx.Done()
		return
	}
	r.beating.Add(1)
	ticker := time.NewTicker(r.options.AckLife / 12)
	defer ticker.Stop()
	for ctx.Err() == nil {
		r.renew(ctx)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-r.news:
		}
	}
	if r.beating.Add(-1) == 0 {
		r.sending.Lock()
		defer r.sending.Unlock()
		r.send(context.WithoutCancel(ctx), 0)
	}
}

// close sends an acknowledgement that has expired, and no more after it.
func (r *reporter) close() {
	r.sending.Lock()
	defer r.sending.Unlock()
	if r.latest.Load() != nil {
		r.send(context.Background(), 0)
	}
	r.closed = true
}
