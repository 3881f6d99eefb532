package doris

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/pierrec/lz4/v4"

	"github.com/roster/roster/internal/pipeline"
)

// reply is every shape in which the HTTP API answers. It does so with status 200
// even when it fails.
type reply struct {
	Status, Message, ExistingJobStatus, ErrorURL string // a front end spells it "status"
	NumberLoadedRows                             int

	Msg  string
	Code int
	Data json.RawMessage
}

func (r reply) String() string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %.500s %.500s %.500s %s", r.Status, r.Message, r.Msg, r.Data, r.ErrorURL)), " ")
}

// packer compresses bodies. The zero value is ready.
type packer struct {
	frames *lz4.Writer
	out    bytes.Buffer
}

var packers pipeline.Pool[packer]

func (p *packer) pack(text []byte) ([]byte, error) {
	if p.out.Reset(); p.frames == nil {
		p.frames = lz4.NewWriter(nil) // with its usual blocks of 4 MiB, older back ends may make no progress
		if err := p.frames.Apply(lz4.BlockSizeOption(lz4.Block256Kb), lz4.CompressionLevelOption(lz4.CCompatFast)); err != nil {
			return nil, err
		}
	}
	p.out.Grow(len(text) * 3 / 4)
	p.frames.Reset(&p.out)
	_, err := p.frames.Write(text)
	err = errors.Join(err, p.frames.Close())
	return p.out.Bytes(), err
}

// load puts lines of tab-separated cells in a table, all or none, and returns once
// they are visible.
func (s session) load(ctx context.Context, table, columns string, text []byte) error {
	p := packers.Get()
	body, err := p.pack(text)
	if err != nil {
		return err
	}
	label, table := newLabel(), tableName(s.prefix, table)
	rows, header := bytes.Count(text, []byte{'\n'}), http.Header{
		"Expect": {"100-continue"}, "label": {label}, "format": {"csv"}, "compress_type": {"lz4"}, "columns": {columns},
		"strict_mode": {"true"}, "max_filter_ratio": {"0"}, "group_commit": {"off_mode"}, "timeout": {strconv.Itoa(int(s.address.Timeout.Seconds()))},
	}
	attempts := 0
	err = s.transact(ctx, label, func() (outcome, error) {
		var r reply
		attempts++
		err := s.call(ctx, http.MethodPut, table+"/_stream_load", nil, header, body, &r)
		if err != nil {
			return unsure, s.failed("loading into "+table, err)
		}
		return s.judge(r, table, rows)
	})
	if err == nil && attempts == 1 { // else the transport may still be reading the body
		packers.Put(p)
	}
	return err
}

func (s session) judge(r reply, table string, rows int) (outcome, error) {
	switch taken := r.Status == "Success" || r.Status == "Publish Timeout"; {
	case taken && r.NumberLoadedRows != rows:
		return unsure, fmt.Errorf("%s: %w", s.address, lasting(fmt.Errorf("%s took %d of %d rows", table, r.NumberLoadedRows, rows)))
	case r.Status == "Success":
		return visible, nil
	case taken:
		return committed, nil
	case r.Status == "Label Already Exists": // this body was ignored, and FINISHED may be only committed
		return unsure, nil
	}
	return unsure, s.failed("loading into "+table, errors.New(r.String()))
}

// call asks a front end, and follows its redirects by hand: their Location holds
// the password, and net/http would repeat it in errors.
func (c *Cluster) call(ctx context.Context, method, path string, query url.Values, header http.Header, body []byte, into *reply) error {
	ctx, cancel := context.WithTimeout(ctx, c.address.Timeout+c.address.Patience)
	defer cancel()
	frontend := c.frontend.Load()
	target := c.address.httpURL(int(frontend), path)
	target.RawQuery = query.Encode()
	for hop := range 4 {
		request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		if header != nil {
			// Without Close, the body would go to the front end as well.
			request.Header, request.Close = header.Clone(), true
		}
		request.SetBasicAuth(c.address.User, c.address.Password())
		response, err := c.http.RoundTrip(request)
		if err != nil {
			if hop == 0 {
				c.frontend.CompareAndSwap(frontend, frontend+1)
				return fmt.Errorf("the front end's HTTP port %s, which http_port sets: %w", target.Host, err)
			}
			return fmt.Errorf("the node %s, which a front end named; if it has another address from here, set backend: %w", target.Host, err)
		}
		text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		_ = response.Body.Close()
		if response.StatusCode == http.StatusTemporaryRedirect {
			if target, err = c.redirected(target, response.Header.Get("Location"), header != nil); err != nil {
				return err
			}
			continue
		}
		if err == nil && (response.StatusCode != http.StatusOK || json.Unmarshal(text, into) != nil) {
			err = fmt.Errorf("%s answered %s, and not as Doris does", target.Host, response.Status)
		}
		return err
	}
	return errors.New("too many redirects")
}

// redirected returns from on the node that location names. The login goes there
// too, so that may be no less private, and no address special to this machine.
func (c *Cluster) redirected(from *url.URL, location string, isLoad bool) (*url.URL, error) {
	// Doris does not escape the login, so it is cut off before parsing.
	scheme, rest, _ := strings.Cut(location, "://")
	named, err := url.Parse(scheme + "://" + rest[strings.LastIndexByte(rest, '@')+1:])
	if err != nil || named.Host == "" || named.Path != from.Path {
		return nil, errors.New("a redirect that is not supported: it is not to the same path on another node")
	}
	to := *from
	if to.Host = c.address.Backend; isLoad && to.Host != "" {
		return &to, nil
	}
	if to.Host = named.Host; isLocal(named.Hostname()) && !isLocal(from.Hostname()) {
		return nil, fmt.Errorf("a redirect to %s is not supported, since that address is local to this machine; set backend", named.Host)
	}
	return &to, nil
}

func isLocal(host string) bool {
	ip, _ := netip.ParseAddr(host) // a name is no such address
	ip = ip.Unmap()
	return host == "localhost" || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified()
}

// appendLine adds a row of a small table. Numbers and text are spelt as they print.
func appendLine(text []byte, cells ...any) []byte {
	for _, cell := range cells {
		text = append(append(text, escape(fmt.Sprint(cell))...), '\t')
	}
	text[len(text)-1] = '\n'
	return text
}
