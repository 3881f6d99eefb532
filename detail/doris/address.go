package doris

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Address says where a database is and how to use it. docs/doris.md lists its parameters.
type Address struct {
	Frontends []string // host:port of the MySQL protocol
	Database  string
	User      string
	Password  func() string // a function, so that no format verb prints it

	HTTPPort string // of the front ends
	Backend  string // if set, the host:port that takes loads in place of a redirect's
	TLS      bool

	Replicas, Buckets         int
	Queries                   int // at once, for streaming and for rebuilds each
	Timeout, Patience, Lease  time.Duration
	StreamGroup, RebuildGroup string // empty: the usual ones, if the cluster has them
}

// Scheme begins every address.
const Scheme = "doris://"

var (
	databaseName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)
	groupName    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	hostAndPort  = regexp.MustCompile(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?$`)

	errAddress = errors.New("a store's address is doris://USER:PASSWORD@HOST:PORT/DATABASE, where the database's name has only letters, digits and _")
)

// ParseAddress reads doris://user:password@host:port,host:port/database?key=value.
// No error repeats any of the text that could be a password.
func ParseAddress(text string) (Address, error) {
	a := Address{User: "root", HTTPPort: "8030", Replicas: 3, Buckets: 32, Queries: 4, Timeout: 5 * time.Minute, Patience: time.Minute, Lease: 15 * time.Second}
	text, isDoris := strings.CutPrefix(text, Scheme)
	var password string
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		user, secret, _ := strings.Cut(text[:at], ":")
		var userErr, secretErr error
		a.User, userErr = url.PathUnescape(user)
		password, secretErr = url.PathUnescape(secret)
		if text = text[at+1:]; userErr != nil || secretErr != nil {
			return Address{}, errors.New("in a store's address, write % in the user or password as %25")
		}
	}
	a.Password = func() string { return password }
	text, query, _ := strings.Cut(text, "?")
	hosts, database, _ := strings.Cut(text, "/")
	a.Database = strings.TrimSuffix(database, "/")
	values, err := url.ParseQuery(query)
	if err != nil || !isDoris || a.User == "" || !databaseName.MatchString(a.Database) {
		return Address{}, errAddress
	}
	for host := range strings.SplitSeq(hosts, ",") {
		parts := hostAndPort.FindStringSubmatch(host)
		if parts == nil {
			return Address{}, errAddress
		}
		a.Frontends = append(a.Frontends, parts[1]+cmp.Or(parts[2], ":9030"))
	}
	return a, a.set(values)
}

// parameter reads one value, or says what it must be.
type parameter struct {
	want string
	set  func(text string) bool
}

func (a *Address) set(values url.Values) error {
	number := func(into *int, most int) parameter {
		return parameter{fmt.Sprint("a number from 1 to ", most), func(text string) bool {
			*into, _ = strconv.Atoi(text) // 0 is refused
			return *into >= 1 && *into <= most
		}}
	}
	duration := func(into *time.Duration) parameter {
		return parameter{"a time from 1s to 24h", func(text string) bool {
			*into, _ = time.ParseDuration(text)
			return *into >= time.Second && *into <= 24*time.Hour
		}}
	}
	matching := func(into *string, want string, form *regexp.Regexp) parameter {
		return parameter{want, func(text string) bool { *into = text; return form.MatchString(text) }}
	}
	parameters := map[string]parameter{
		"http_port":     matching(&a.HTTPPort, "a port", regexp.MustCompile(`^\d{1,5}$`)),
		"backend":       matching(&a.Backend, "host:port", hostAndPort),
		"stream_group":  matching(&a.StreamGroup, "a workload group's name", groupName),
		"rebuild_group": matching(&a.RebuildGroup, "a workload group's name", groupName),
		"tls":           {"true or false", func(text string) bool { a.TLS = text == "true"; return a.TLS || text == "false" }},
		"replicas":      number(&a.Replicas, 9), "buckets": number(&a.Buckets, 4096), "queries": number(&a.Queries, 256),
		"timeout": duration(&a.Timeout), "patience": duration(&a.Patience), "lease": duration(&a.Lease),
	}
	for key := range values {
		p, known := parameters[key]
		if !known {
			return fmt.Errorf("a store's address has an unknown parameter; it takes %s", strings.Join(slices.Sorted(maps.Keys(parameters)), ", "))
		}
		if !p.set(values.Get(key)) {
			return fmt.Errorf("in a store's address, %s must be %s", key, p.want)
		}
	}
	return nil
}

// String leaves out the login and the parameters.
func (a Address) String() string { return Scheme + strings.Join(a.Frontends, ",") + "/" + a.Database }

// httpURL is a path of the database's API on the ith front end, counting around.
func (a Address) httpURL(i int, path string) *url.URL {
	host, _, _ := net.SplitHostPort(a.Frontends[i%len(a.Frontends)]) // it was checked
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, a.HTTPPort), Path: "/api/" + a.Database + "/" + path}
	if a.TLS {
		u.Scheme = "https"
	}
	return u
}
