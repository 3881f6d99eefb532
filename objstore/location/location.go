// Package location opens a store by where it is: a folder, hdfs://name-nodes/path
// or s3://bucket/prefix. It links both clients; a program that needs one can
// import that alone.
package location

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/hdfs"
	"github.com/roster/roster/objstore/s3"
	"github.com/roster/roster/objstore/web"
)

// Settings say how servers are reached. The zero value goes by Hadoop's and AWS's
// own files and environment variables.
type Settings struct {
	HDFS     hdfs.Settings
	S3       s3.Settings
	Patience objstore.Patience
}

// Opener keeps one connection for each cluster and bucket, made at its first use.
// It is safe for concurrent use.
type Opener struct {
	settings Settings

	mu       sync.Mutex
	clusters map[string]*hdfs.Cluster
	buckets  map[string]*s3.Bucket
}

// NewOpener connects to nothing yet.
func NewOpener(settings Settings) *Opener {
	return &Opener{settings: settings, clusters: map[string]*hdfs.Cluster{}, buckets: map[string]*s3.Bucket{}}
}

// Close ends the connections to name nodes. Those to S3 end when idle.
func (o *Opener) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, cluster := range o.clusters {
		cluster.Close()
	}
}

// address is a URL as Hadoop reads one: its path is literal, since Hive's folders
// have % in their names.
type address struct {
	isHDFS          bool
	authority, path string
}

var (
	nameNodes  = regexp.MustCompile(`^((([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?)(,|$))*$`)
	bucketName = regexp.MustCompile(`^[\w.-]+$`)
)

// parse does not repeat a URL in its errors, as it may hold a password.
func parse(url string) (a address, _ error) {
	scheme, rest, _ := strings.Cut(url, "://")
	a.authority, a.path, _ = strings.Cut(rest, "/")
	switch a.isHDFS = scheme == "hdfs"; {
	case !a.isHDFS && scheme != "s3" && scheme != "s3a":
		return a, roster.Inputf("%s:// is not supported; give a local path, hdfs:// or s3://", scheme)
	case a.isHDFS && (!nameNodes.MatchString(a.authority) || strings.HasSuffix(a.authority, ",")):
		return a, roster.Inputf("an HDFS URL is hdfs://host:port/path, with more hosts after commas, or hdfs://nameservice/path; the user goes in the config file")
	case !a.isHDFS && (!bucketName.MatchString(a.authority) || strings.Contains(a.path, "?")):
		return a, roster.Inputf("an S3 URL is s3://bucket/prefix; the endpoint and the keys go in the config file")
	}
	return a, nil
}

// Check reports why Open would fail.
func Check(location string) (err error) {
	if objstore.IsURL(location) {
		_, err = parse(location)
	}
	return err
}

// Open returns the store at a URL or in a folder.
func (o *Opener) Open(location string) (objstore.Store, error) {
	if !objstore.IsURL(location) {
		return objstore.Dir(location), nil
	}
	return o.Remote(location)
}

// Reader is Open for those who only read, and so also takes http:// and https://.
func (o *Opener) Reader(location string) (objstore.Reader, error) {
	if !strings.HasPrefix(location, "http://") && !strings.HasPrefix(location, "https://") {
		return o.Open(location)
	}
	folder, err := web.New(location, web.Settings{Patience: o.settings.Patience})
	if err != nil {
		return nil, err
	}
	return folder, nil
}

// Remote returns the folder or file at a URL.
func (o *Opener) Remote(url string) (objstore.Remote, error) {
	a, err := parse(url)
	switch {
	case err != nil:
		return nil, err
	case a.isHDFS:
		return o.cluster(a.authority).At(a.path), nil
	}
	return o.bucket(a.authority).At(a.path), nil
}

func (o *Opener) cluster(authority string) *hdfs.Cluster {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.clusters[authority] == nil {
		o.clusters[authority] = hdfs.NewCluster(authority, o.settings.HDFS, o.settings.Patience)
	}
	return o.clusters[authority]
}

func (o *Opener) bucket(name string) *s3.Bucket {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buckets[name] == nil {
		o.buckets[name] = s3.NewBucket(name, o.settings.S3, o.settings.Patience)
	}
	return o.buckets[name]
}

// TableFunction returns the table function with which Doris reads the file at a URL,
// "hdfs" or "s3", and all its properties but "format". They may hold secrets.
func (o *Opener) TableFunction(ctx context.Context, url string) (name string, properties map[string]string, err error) {
	if !objstore.IsURL(url) {
		return "", nil, roster.Inputf("%s is a local file, and Doris reads only from HDFS and S3", url)
	}
	a, err := parse(url)
	switch {
	case err != nil:
	case strings.ContainsAny(a.path, `*?[{\`):
		err = roster.Inputf("%s has a character that Doris would take for a wildcard", url)
	case a.isHDFS:
		name = "hdfs"
		a.authority, properties, err = o.settings.HDFS.Properties(a.authority)
	default:
		name = "s3"
		properties, err = o.bucket(a.authority).Properties(ctx)
	}
	if err != nil {
		return "", nil, err
	}
	properties["uri"] = name + "://" + a.authority + "/" + a.path
	return name, properties, nil
}
