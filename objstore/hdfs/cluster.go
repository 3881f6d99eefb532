// Package hdfs is an objstore on the Hadoop file system.
package hdfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
	krb "github.com/jcmturner/gokrb5/v8/client"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/internal/remote"
)

// Cluster connects at its first use. It is safe for concurrent use.
type Cluster struct {
	authority string
	settings  Settings
	link      *remote.Link

	mu       sync.Mutex
	session  *session
	failures int

	keying sync.Mutex
	keyed  atomic.Pointer[hdfs.Client]
}

type session struct {
	*hdfs.Client
	login *krb.Client
}

func (s *session) close() {
	if s.Client != nil {
		_ = s.Close() // nothing is buffered
	}
	if s.login != nil {
		s.login.Destroy()
	}
}

// NewCluster takes what lies between hdfs:// and the path: a nameservice, name
// nodes with commas between, or nothing for Hadoop's default.
func NewCluster(authority string, settings Settings, patience objstore.Patience) *Cluster {
	return &Cluster{authority: authority, settings: settings, link: remote.NewLink(patience)}
}

// At returns the store at a path.
func (c *Cluster) At(path string) objstore.Remote {
	return store{c, remote.Place{Server: "hdfs://" + c.authority, Root: path}}
}

// Close ends the connection.
func (c *Cluster) Close() {
	c.mu.Lock()
	s := c.session
	c.mu.Unlock()
	if s != nil {
		c.drop(s.Client)
	}
}

func (c *Cluster) connect() (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		return c.session, nil
	}
	r, err := c.settings.resolve(c.authority)
	if err != nil {
		return nil, remote.Final(err)
	}
	s, options := new(session), r.options
	if r.kerberos != nil {
		if s.login, err = r.kerberos.client(); err != nil {
			return nil, fmt.Errorf("logging in to Kerberos: %s", err.Error()) // a missing keytab is no missing object
		}
	}
	// A name node that takes connections and never answers must not always be first.
	first := c.failures % len(options.Addresses)
	options.Addresses = slices.Concat(options.Addresses[first:], options.Addresses[:first])
	options.KerberosClient, options.NamenodeDialFunc, options.DatanodeDialFunc = s.login, c.link.Dial, c.link.Dial
	if s.Client, err = hdfs.NewClient(options); err == nil {
		_, err = s.ServerDefaults() // the client caches them without a lock
	}
	if err != nil {
		s.close()
		c.failures++
		return nil, brief(err)
	}
	c.session = s
	return s, nil
}

// drop makes way for a new client. The old one would shun a failed name node for
// 5 s, and keep an expired key.
func (c *Cluster) drop(client *hdfs.Client) {
	c.mu.Lock()
	s := c.session
	current := s != nil && s.Client == client
	if current {
		c.session = nil
		c.failures++
	}
	c.mu.Unlock()
	if current {
		s.close()
	}
}

// once makes one attempt.
func (c *Cluster) once(attempt func(*hdfs.Client) error) error {
	s, err := c.connect()
	if err != nil {
		return err
	}
	err = attempt(s.Client)
	if err != nil && !remote.IsFinal(err) && !errors.As(err, new(javaError)) && !errors.Is(err, errRaced) {
		c.drop(s.Client)
	}
	return brief(err)
}

func (c *Cluster) do(ctx context.Context, op, url string, attempt func(*hdfs.Client) error) error {
	return c.link.Do(ctx, op, url, func() error { return c.once(attempt) })
}

// transfer reads or writes a file's data. A client's first transfer runs alone,
// as it caches the key for data nodes without a lock.
func (c *Cluster) transfer(client *hdfs.Client, move func([]byte) (int, error), p []byte) (int, error) {
	if c.keyed.Load() == client {
		return move(p)
	}
	c.keying.Lock()
	defer c.keying.Unlock()
	n, err := move(p)
	if n > 0 {
		c.keyed.Store(client)
	}
	return n, err
}

// javaError is an answer of a name node, so the connection is sound.
type javaError interface {
	error
	hdfs.Error
}

var errRaced = errors.New("another writer keeps changing it")

// passing are the exceptions of a cluster that is starting, busy or failing over.
// A bare IOException is what a lack of data nodes gives.
var passing = []string{"SafeModeException", "RetriableException", "StandbyException", "NotReplicatedYetException", "LeaseExpiredException", "IOException"}

// brief says what a name node's exception says, without its stack, and whether it may pass.
func brief(err error) error {
	exception, ok := errors.AsType[javaError](err)
	if errors.Is(err, syscall.ENOTEMPTY) {
		return remote.Final(err)
	}
	if !ok {
		return err
	}
	class := exception.Exception()[strings.LastIndexByte(exception.Exception(), '.')+1:]
	message, _, _ := strings.Cut(exception.Message(), "\n")
	if err = fmt.Errorf("%s: %s", class, message); slices.Contains(passing, class) {
		return err
	}
	return remote.Final(err)
}
