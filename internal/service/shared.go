package service

import (
	"context"
	"os"
	"sync"
	"testing"
)

// Shared has the storage servers of one package's tests, each started at its first use.
type Shared struct {
	hdfs, secure onDemand[*HDFS]
	s3           onDemand[*S3]
}

// HDFS skips the test unless ROSTER_TEST_STORAGE is "real".
func (s *Shared) HDFS(t testing.TB) *HDFS { return s.hdfs.get(t, StartHDFS) }

// SecureHDFS is HDFS with Kerberos.
func (s *Shared) SecureHDFS(t testing.TB) *HDFS { return s.secure.get(t, StartSecureHDFS) }

// S3 skips the test unless ROSTER_TEST_STORAGE is "real".
func (s *Shared) S3(t testing.TB) *S3 { return s.s3.get(t, StartS3) }

// Stop is for TestMain.
func (s *Shared) Stop() {
	s.hdfs.stop()
	s.secure.stop()
	s.s3.stop()
}

type onDemand[Server interface{ Stop() }] struct {
	once   sync.Once
	dir    string
	server Server
	err    error
}

func (d *onDemand[Server]) get(t testing.TB, start func(context.Context, string) (Server, error)) Server {
	t.Helper()
	if os.Getenv("ROSTER_TEST_STORAGE") != "real" {
		t.Skip("needs real HDFS and S3 servers; set ROSTER_TEST_STORAGE=real to start them")
	}
	d.once.Do(func() {
		if d.dir, d.err = os.MkdirTemp("", "roster-storage-"); d.err == nil {
			d.server, d.err = start(context.Background(), d.dir)
		}
	})
	if d.err != nil {
		t.Fatal(d.err)
	}
	return d.server
}

func (d *onDemand[Server]) stop() {
	if d.dir != "" && d.err == nil {
		d.server.Stop()
	}
	_ = os.RemoveAll(d.dir)
}
