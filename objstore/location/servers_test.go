package location_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/service"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/location"
	"github.com/roster/roster/objstore/objstoretest"
	"github.com/roster/roster/objstore/s3"
)

var (
	servers service.Shared
	must    = detailtest.Must
)

func TestMain(m *testing.M) {
	defer servers.Stop()
	m.Run()
}

func open(t *testing.T, url string, settings location.Settings) objstore.Remote {
	opener := location.NewOpener(settings)
	t.Cleanup(opener.Close)
	store, err := opener.Remote(url)
	must(t, err)
	return store
}

func newFolder() string { return "/" + rand.Text() }

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func onEach(t *testing.T, test func(t *testing.T, root string, settings location.Settings)) {
	t.Run("hdfs", func(t *testing.T) {
		t.Parallel()
		test(t, servers.HDFS(t).URL(), servers.HDFS(t).Settings())
	})
	t.Run("hdfs with Kerberos", func(t *testing.T) {
		t.Parallel()
		test(t, servers.SecureHDFS(t).URL(), servers.SecureHDFS(t).Settings())
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		test(t, servers.S3(t).URL(), servers.S3(t).Settings())
	})
}

func TestContract(t *testing.T) {
	onEach(t, func(t *testing.T, root string, settings location.Settings) {
		objstoretest.Run(t, func(t *testing.T) func() objstore.Store {
			url := root + newFolder()
			return func() objstore.Store { return open(t, url, settings) }
		})
	})
}

func TestAnOverwrittenFileIsAnother(t *testing.T) {
	onEach(t, func(t *testing.T, root string, settings location.Settings) {
		store, ctx, data := open(t, root+newFolder(), settings), t.Context(), objstoretest.Noise(1<<20+1)
		must(t, store.Put(ctx, "d/f", data[1:]))
		object, err := store.Open(ctx, "d/f")
		must(t, err)
		defer object.Close()
		before, err := store.Stat(ctx, "d/f")
		must(t, errors.Join(err, store.Put(ctx, "d/f", data[:1<<20])))
		after, err := store.Stat(ctx, "d/f")
		listed, listErr := store.ReadDir(ctx, "d")
		if must(t, errors.Join(err, listErr)); before.ID == after.ID || listed[0].ID != after.ID || !listed[0].Modified.Equal(after.Modified) {
			t.Errorf("it was %+v, is %+v, and is listed as %+v", before, after, listed)
		}
		_, err = object.ReadAt(make([]byte, 1), 1<<20-1)
		fails(t, err, "replaced while it was being read")
	})
}

// relay stands for a name node's address. cut picks the requests whose reply is
// lost with the connection.
func relay(t *testing.T, to string, cut func(request []byte) bool) (address string, stop func()) {
	listener, err := net.Listen("tcp", service.Loopback(0))
	must(t, err)
	stop = func() { _ = listener.Close() }
	t.Cleanup(stop)
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		var lose atomic.Bool
		go func() {
			defer server.Close()
			pass(server, client, func(request []byte) bool {
				lose.Store(lose.Load() || cut(request))
				return true
			})
		}()
		pass(client, server, func([]byte) bool { return !lose.Load() })
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String(), stop
}

func pass(to io.Writer, from io.Reader, allow func([]byte) bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !allow(buffer[:n]) {
			return
		}
		_, _ = to.Write(buffer[:n]) // the next read fails too
	}
}

// Each request of a write in turn is carried out, but the name node dies before it answers.
func TestHDFSFailsOverAfterAnyLostReply(t *testing.T) {
	cluster := servers.HDFS(t)
	for name, write := range map[string]func(objstore.Store, context.Context, string, []byte) error{
		"PutIfAbsent": objstore.Store.PutIfAbsent, "Put": objstore.Store.Put, "Write": objstore.Store.Write,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int64
			for fatal := int64(1); fatal == 1 || requests.Load() >= fatal-1; fatal++ {
				requests.Store(0)
				var stop atomic.Value
				first, stopFirst := relay(t, cluster.Address, func(request []byte) bool {
					dies := bytes.Contains(request, []byte("ClientProtocol")) && requests.Add(1) == fatal
					if dies {
						stop.Load().(func())()
					}
					return dies
				})
				stop.Store(stopFirst)
				opener := location.NewOpener(cluster.Settings())
				store, err := opener.Open("hdfs://" + first + "," + cluster.Address + newFolder())
				must(t, err)
				must(t, write(store, t.Context(), "v/1", []byte("mine")))
				objstoretest.Holds(t, store, "v/1", "mine")
				opener.Close()
			}
		})
	}
}

func TestHDFSNameserviceWithASilentNameNode(t *testing.T) {
	cluster, conf := servers.HDFS(t), t.TempDir()
	silent, err := net.Listen("tcp", service.Loopback(0))
	must(t, err)
	defer silent.Close()
	// The addresses are tried in the order of their text, so the silent one is first.
	writeConf(t, conf, "fs.defaultFS=hdfs://lake", "dfs.nameservices=lake", "dfs.ha.namenodes.lake=a,b",
		"dfs.namenode.rpc-address.lake.a="+silent.Addr().String(), "dfs.namenode.rpc-address.lake.b="+strings.Replace(cluster.Address, "127.0.0.1", "localhost", 1))
	settings, folder := cluster.Settings(), newFolder()
	settings.HDFS.Conf, settings.Patience.Timeout = conf, time.Second
	must(t, open(t, "hdfs://lake"+folder, settings).Put(t.Context(), "a", []byte("text")))
	objstoretest.Holds(t, open(t, "hdfs://"+folder, settings), "a", "text")
}

func TestHDFSBreaksTheClaimOfADeadWriter(t *testing.T) {
	store := open(t, servers.HDFS(t).URL()+newFolder(), servers.HDFS(t).Settings())
	must(t, store.Write(t.Context(), "v/.claim-1/dead", []byte("theirs")))
	must(t, store.PutIfAbsent(t.Context(), "v/1", []byte("mine")))
	objstoretest.Holds(t, store, "v/1", "mine")
	objstoretest.Lists(t, store, "v", "1")
}

func TestHDFSRefusals(t *testing.T) {
	cluster, folder, ctx := servers.HDFS(t), newFolder(), t.Context()
	settings := cluster.Settings()
	store := open(t, cluster.URL()+folder, settings)
	must(t, errors.Join(store.Write(ctx, "coded/old", nil), cluster.ErasureCode(ctx, folder+"/coded")))
	_, err := store.List(ctx, "coded")
	fails(t, err, folder+"/coded: it is erasure-coded")
	fails(t, store.Write(ctx, "coded/deeper/new", []byte("text")), "erasure-coded")
	settings.HDFS.User = "stranger"
	if err := open(t, cluster.URL()+folder, settings).Put(ctx, "a", nil); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a stranger's write gave %v", err)
	}
}

// behind returns a store whose requests pass through a handler.
func behind(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) objstore.Store {
	server := servers.S3(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
	t.Cleanup(front.Close)
	settings := server.Settings()
	settings.S3.Endpoint = front.URL
	return open(t, server.URL()+newFolder(), settings)
}

func TestS3KnowsItsOwnWriteAfterALostReply(t *testing.T) {
	var puts atomic.Int64
	store := behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/v/1") {
			switch puts.Add(1) {
			case 1:
				http.Error(w, "<Error><Code>ConditionalRequestConflict</Code></Error>", http.StatusConflict)
				return
			case 2, 4:
				server.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
		}
		server.ServeHTTP(w, r)
	})
	must(t, store.PutIfAbsent(t.Context(), "v/1", []byte("same")))
	if err := store.PutIfAbsent(t.Context(), "v/1", []byte("same")); !errors.Is(err, fs.ErrExist) || puts.Load() != 5 {
		t.Errorf("another call with the same bytes got %v after %d requests", err, puts.Load())
	}
}

func TestS3ReadsInFewRequestsAndGoesOnAfterACut(t *testing.T) {
	var gets atomic.Int64
	store := behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet || gets.Add(1) != 2 {
			server.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/3])
	})
	data := objstoretest.Noise(12 << 20)
	must(t, store.Write(t.Context(), "f", data))
	object, err := store.Open(t.Context(), "f")
	must(t, err)
	defer object.Close()
	got, err := io.ReadAll(bufio.NewReaderSize(io.NewSectionReader(object, 0, object.Size()), 4096))
	if must(t, err); !bytes.Equal(got, data) || gets.Load() > 6 {
		t.Errorf("read %d bytes in %d requests", len(got), gets.Load())
	}
}

func TestS3Refusals(t *testing.T) {
	server := servers.S3(t)
	settings := server.Settings()
	_, err := open(t, "s3://no-such-bucket/x", settings).List(t.Context(), "")
	fails(t, err, "the bucket no-such-bucket does not exist")
	settings.S3.Keys = func() (s3.Keys, error) { return s3.Keys{Access: service.AccessKey, Secret: "wrong"}, nil }
	_, err = open(t, server.URL(), settings).Open(t.Context(), "ready")
	fails(t, err, "check the keys")
}

func writeConf(t *testing.T, dir string, settings ...string) {
	text := "<configuration>"
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	must(t, os.WriteFile(dir+"/core-site.xml", []byte(text+"</configuration>"), 0o600))
}
