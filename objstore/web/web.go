// Package web reads published files over plain HTTP, from a CDN or any static server.
package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/internal/remote"
)

// MaxFileBytes is the most that a server may claim for a file, which a reader may hold whole.
const MaxFileBytes = 1 << 30

// Settings say how a server is asked. The zero value suits a public one.
type Settings struct {
	Header http.Header // is sent with each request
	TLS    *tls.Config // default: the system's roots
	// ForbiddenIsMissing takes 403 for 404, as a bucket that may not be listed answers.
	ForbiddenIsMissing bool
	Patience           objstore.Patience
}

// Folder is a dataset's folder on a server. It cannot be listed or written to.
type Folder struct {
	settings Settings
	base     *url.URL
	name     string
	link     *remote.Link
	client   *http.Client
}

var _ objstore.Reader = (*Folder)(nil)

// New returns the folder at an http:// or https:// URL. Its user, password and query are
// sent with each request, and appear in no message.
func New(address string, settings Settings) (*Folder, error) {
	base, err := url.Parse(address)
	// An @ past the host means that a password with a / or ? was taken for one.
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User == nil && base.Port() != "" && strings.Contains(address, "@") {
		return nil, roster.Inputf("a folder on a web server is http://host/path or https://host/path, with special characters escaped")
	}
	f := &Folder{settings: settings, base: base, link: remote.NewLink(settings.Patience)}
	f.name = base.Scheme + "://" + base.Host + strings.TrimSuffix(base.Path, "/")
	f.client = &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: f.link.Dial, TLSClientConfig: settings.TLS,
			DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: f.link.Timeout * 3 / 4,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Scheme != base.Scheme || next.URL.Host != base.Host || len(earlier) > 5 {
				return remote.Final(errors.New("it redirects to another server, or in a circle; give the final address"))
			}
			return nil
		},
	}
	return f, nil
}

func (f *Folder) String() string { return f.name }

// Open implements objstore.Reader.
func (f *Folder) Open(ctx context.Context, path string) (objstore.Object, error) {
	return f.link.Open(ctx, f.name+"/"+path, func(ctx context.Context, offset, length int64) (remote.Range, error) {
		return f.get(ctx, path, offset, length)
	})
}

// Size implements objstore.Reader. It asks for one byte, since not every server answers HEAD.
func (f *Folder) Size(ctx context.Context, path string) (size int64, _ error) {
	err := f.link.Do(ctx, "stat", f.name+"/"+path, func() error {
		r, err := f.get(ctx, path, 0, 1)
		if size = r.Size; err == nil {
			discard(r)
		}
		return err
	})
	return size, err
}

// List implements objstore.Reader, and always fails. A reader lists only when CURRENT is of no use.
func (f *Folder) List(_ context.Context, dir string) ([]string, error) {
	return nil, fmt.Errorf("%s has no CURRENT that names a version, and its %s cannot be listed over HTTP: %w", f, dir, errors.ErrUnsupported)
}

// discard reads a short body to its end, so that its connection is used again.
func discard(body io.ReadCloser) {
	_, _ = io.CopyN(io.Discard, body, 4<<10)
	_ = body.Close()
}

func (f *Folder) request(ctx context.Context, path string, offset, length int64) (*http.Response, error) {
	if !fs.ValidPath(path) {
		return nil, remote.Final(fs.ErrInvalid)
	}
	address := *f.base
	address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/")+"/"+path, ""
	request := (&http.Request{Method: http.MethodGet, URL: &address, Header: http.Header{}}).WithContext(ctx)
	for key, values := range f.settings.Header {
		request.Header[http.CanonicalHeaderKey(key)] = values
	}
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	// Data files never change. A pointer does, and a missing manifest comes to be.
	if !strings.HasSuffix(path, ".parquet") {
		request.Header.Set("Cache-Control", "no-cache")
		request.Header.Set("Pragma", "no-cache")
	}
	response, err := f.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL's secrets
		if strings.Contains(err.Error(), "Location header") {
			err = remote.Final(errors.New("it redirects to something that is no URL"))
		}
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		err = remote.Final(err)
	}
	return response, err
}

func (f *Folder) get(ctx context.Context, path string, offset, length int64) (remote.Range, error) {
	response, err := f.request(ctx, path, offset, length) //nolint:bodyclose // the range has the body
	if err != nil {
		return remote.Range{}, err
	}
	r := remote.Range{ReadCloser: response.Body}
	switch status, span := response.StatusCode, response.Header.Get("Content-Range"); {
	case status == http.StatusPartialContent:
		var first int64
		if _, err = fmt.Sscanf(span, "bytes %d-%d/%d", &first, &r.End, &r.Size); err != nil || first != offset || r.End+1 < min(offset+length, r.Size) {
			err = remote.Final(fmt.Errorf("asked for %d bytes from %d, the server sent %.60q", length, offset, span))
		}
		r.End++
	case status == http.StatusOK:
		err = skipTo(&r, response.ContentLength, offset)
	case status == http.StatusRequestedRangeNotSatisfiable && offset == 0: // an empty file
	case status == http.StatusNotFound || status == http.StatusGone || status == http.StatusForbidden && f.settings.ForbiddenIsMissing:
		err = fs.ErrNotExist
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("the server answered %d: %w", status, fs.ErrPermission)
	default:
		if err = fmt.Errorf("the server answered %d", status); status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
			err = remote.Final(err)
		}
	}
	if err == nil && (r.Size < 0 || r.Size > MaxFileBytes) {
		err = remote.Final(fmt.Errorf("it is larger than the limit of %d bytes", MaxFileBytes))
	}
	if err != nil {
		discard(response.Body)
		return remote.Range{}, err
	}
	return r, nil
}

// skipTo makes a range of a whole file, from a server that ignores Range.
func skipTo(r *remote.Range, size, offset int64) error {
	if size < 0 { // only the end of the body tells
		data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
		if err = errors.Join(err, r.Close()); err != nil {
			return err
		}
		r.ReadCloser, size = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	}
	r.Size, r.End = size, size
	_, err := io.CopyN(io.Discard, r, min(offset, size))
	return err
}
