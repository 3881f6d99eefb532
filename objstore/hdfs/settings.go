package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	krb "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// Settings add to Hadoop's configuration files. None is needed.
type Settings struct {
	// Conf is the folder of core-site.xml and hdfs-site.xml. Default: where Hadoop looks.
	Conf string
	// User is whom to act as without Kerberos. Default: HADOOP_USER_NAME, else the process's user.
	User string
	// Kerberos, if set, turns it on whatever the files say.
	Kerberos *Kerberos
}

// Kerberos is a login: Principal and Keytab, or else a ticket cache.
type Kerberos struct {
	Principal string
	Keytab    string
	Cache     string // default: KRB5CCNAME, else /tmp/krb5cc_<uid>
	Conf      string // default: KRB5_CONFIG, else /etc/krb5.conf
	// Service is the name nodes' principal, such as nn/_HOST. Default: dfs.namenode.kerberos.principal.
	Service string
	// Protection is that of traffic with data nodes. Default: dfs.data.transfer.protection.
	Protection string
}

const defaultPort = "8020"

// resolved is how a cluster is reached, short of logging in.
type resolved struct {
	options     hdfs.ClientOptions
	kerberos    *Kerberos
	nameservice string // if the URL names one
	conf        hadoopconf.HadoopConf
}

func (s Settings) readConf() (hadoopconf.HadoopConf, error) {
	if s.Conf == "" {
		return hadoopconf.LoadFromEnvironment()
	}
	conf, err := hadoopconf.Load(s.Conf)
	if conf == nil && err == nil {
		err = fmt.Errorf("%s has no core-site.xml or hdfs-site.xml", s.Conf)
	}
	return conf, err
}

// resolve takes what lies between hdfs:// and the path: a nameservice, hosts with
// commas between, or nothing for fs.defaultFS.
func (s Settings) resolve(authority string) (r resolved, err error) {
	if r.conf, err = s.readConf(); err != nil {
		return r, err
	}
	r.options = hdfs.ClientOptionsFromConf(r.conf)
	if authority == "" {
		fs := cmp.Or(r.conf["fs.defaultFS"], r.conf["fs.default.name"])
		rest, isHDFS := strings.CutPrefix(fs, "hdfs://")
		if authority, _, _ = strings.Cut(rest, "/"); !isHDFS || authority == "" {
			return r, fmt.Errorf("the URL names no name node, and Hadoop's fs.defaultFS is %q, not an hdfs:// URL", fs)
		}
	}
	if r.options.Addresses = r.conf.NamenodesForNameservice(authority); r.options.Addresses != nil {
		r.nameservice = authority
	} else {
		r.options.Addresses = strings.Split(authority, ",")
	}
	for i, address := range r.options.Addresses {
		if strings.Contains(address, "${") {
			return r, fmt.Errorf("the name node address %s has a variable, which roster does not expand; name the hosts in the URL", address)
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			r.options.Addresses[i] = address + ":" + defaultPort
		}
	}
	if r.kerberos = s.Kerberos; r.kerberos == nil && r.options.KerberosClient == nil {
		r.options.User, err = s.userName()
		return r, err
	}
	r.kerberos = cmp.Or(r.kerberos, &Kerberos{})
	service, _, _ := strings.Cut(r.kerberos.Service, "@")
	r.options.DataTransferProtection = cmp.Or(r.kerberos.Protection, r.options.DataTransferProtection)
	if r.options.KerberosServicePrincipleName = cmp.Or(service, r.options.KerberosServicePrincipleName); r.options.KerberosServicePrincipleName == "" {
		return r, errors.New("the name nodes' Kerberos principal is unknown; set kerberos.service, or dfs.namenode.kerberos.principal")
	}
	return r, nil
}

func (s Settings) userName() (string, error) {
	if name := cmp.Or(s.User, os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	own, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("set the HDFS user: %w", err)
	}
	return own.Username, nil
}

// client reads the files anew each time, and so finds a renewed ticket or keytab.
func (k *Kerberos) client() (*krb.Client, error) {
	conf, err := krbconfig.Load(cmp.Or(k.Conf, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil && !errors.As(err, new(krbconfig.UnsupportedDirective)) {
		return nil, err
	}
	if k.Keytab == "" {
		return k.fromCache(conf)
	}
	text, err := os.ReadFile(k.Keytab)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	if keys.Unmarshal(text) != nil { // its error quotes the keys
		return nil, fmt.Errorf("%s is not a keytab", k.Keytab)
	}
	name, realm, _ := strings.Cut(k.Principal, "@")
	// Active Directory does not answer the FAST negotiation.
	client := krb.NewWithKeytab(name, cmp.Or(realm, conf.LibDefaults.DefaultRealm), keys, conf, krb.DisablePAFXFAST(true))
	return client, client.Login()
}

func (k *Kerberos) fromCache(conf *krbconfig.Config) (_ *krb.Client, err error) {
	path := strings.TrimPrefix(cmp.Or(k.Cache, os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())), "FILE:")
	defer func() {
		if recover() != nil { // the parser trusts the file's lengths
			err = fmt.Errorf("%s is not a ticket cache", path)
		}
	}()
	cache, err := credentials.LoadCCache(path)
	if err != nil {
		return nil, fmt.Errorf("%w; run kinit with a FILE: cache, or give a keytab", err)
	}
	return krb.NewFromCCache(cache, conf)
}

// Properties returns the Hadoop properties with which another program reaches the
// cluster, and the authority that its URLs then have.
func (s Settings) Properties(authority string) (string, map[string]string, error) {
	r, err := s.resolve(authority)
	if err != nil {
		return "", nil, err
	}
	p, addresses := map[string]string{"hadoop.username": r.options.User}, r.options.Addresses
	if authority = addresses[0]; len(addresses) > 1 {
		authority = cmp.Or(r.nameservice, "roster")
		var ids []string
		for i, address := range addresses {
			ids = append(ids, fmt.Sprint("nn", i+1))
			p["dfs.namenode.rpc-address."+authority+"."+ids[i]] = address
		}
		p["dfs.nameservices"], p["dfs.ha.namenodes."+authority] = authority, strings.Join(ids, ",")
		p["dfs.client.failover.proxy.provider."+authority] = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
	}
	p["fs.defaultFS"] = "hdfs://" + authority
	if r.options.UseDatanodeHostname {
		p["dfs.client.use.datanode.hostname"] = "true"
	}
	k := r.kerberos
	if k == nil {
		return authority, p, nil
	}
	if k.Keytab == "" {
		return "", nil, errors.New("a Kerberos ticket cache cannot be handed to another program; give a principal and a keytab")
	}
	p["hadoop.username"] = k.Principal[:strings.IndexAny(k.Principal+"@", "/@")]
	p["hadoop.security.authentication"], p["hadoop.kerberos.principal"], p["hadoop.kerberos.keytab"] = "kerberos", k.Principal, k.Keytab
	p["dfs.namenode.kerberos.principal"] = cmp.Or(k.Service, r.conf["dfs.namenode.kerberos.principal"])
	if r.options.DataTransferProtection != "" {
		p["dfs.data.transfer.protection"] = r.options.DataTransferProtection
	}
	return authority, p, nil
}
