package config

import (
	"cmp"
	"errors"
	"net/url"

	"go.yaml.in/yaml/v3"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/hdfs"
	"github.com/roster/roster/objstore/location"
	"github.com/roster/roster/objstore/s3"
)

// Storage says how hdfs:// and s3:// locations are reached.
type Storage struct {
	HDFS    HDFS     `yaml:"hdfs"`
	S3      S3       `yaml:"s3"`
	Timeout Duration `yaml:"timeout"`
	Retry   Duration `yaml:"retry"`
}

// HDFS is an hdfs.Settings.
type HDFS struct {
	Conf     string    `yaml:"conf"`
	User     string    `yaml:"user"`
	Kerberos *Kerberos `yaml:"kerberos"`
}

// Kerberos is an hdfs.Kerberos.
type Kerberos struct {
	Principal  string     `yaml:"principal"`
	Keytab     string     `yaml:"keytab"`
	Cache      string     `yaml:"cache"`
	Conf       string     `yaml:"conf"`
	Service    string     `yaml:"service"`
	Protection Protection `yaml:"protection"`
}

// Protection is a value of dfs.data.transfer.protection.
type Protection string

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *Protection) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(p, node, "authentication", "integrity", "privacy")
}

// S3 is an s3.Settings.
type S3 struct {
	Endpoint     string `yaml:"endpoint"`
	Region       string `yaml:"region"`
	PathStyle    *bool  `yaml:"path_style"`
	AccessKey    Secret `yaml:"access_key"`
	SecretKey    Secret `yaml:"secret_key"`
	SessionToken Secret `yaml:"session_token"`
	InstanceRole bool   `yaml:"instance_role"`
}

func (s Storage) check() error {
	endpoint, err := url.Parse(s.S3.Endpoint)
	switch k, hasKeys := s.HDFS.Kerberos, s.S3.AccessKey.read != nil; {
	case s.S3.Endpoint != "" && (err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil):
		return errors.New("the s3 endpoint must be http://host:port or https://host:port, with no login") // which is not repeated
	case hasKeys != (s.S3.SecretKey.read != nil) || !hasKeys && s.S3.SessionToken.read != nil:
		return errors.New("s3 needs both access_key and secret_key, or no keys")
	case k != nil && ((k.Principal == "") != (k.Keytab == "") || k.Keytab != "" && k.Cache != ""):
		return errors.New("kerberos takes principal and keytab, or else a ticket cache")
	}
	return nil
}

// Opener reads no secret and connects to nothing yet.
func (s Storage) Opener() *location.Opener {
	settings := location.Settings{
		HDFS:     hdfs.Settings{Conf: s.HDFS.Conf, User: s.HDFS.User},
		S3:       s3.Settings{Endpoint: s.S3.Endpoint, Region: s.S3.Region, PathStyle: s.S3.PathStyle, InstanceRole: s.S3.InstanceRole},
		Patience: objstore.Patience{Timeout: s.Timeout.Or(0), Retry: s.Retry.Or(0)},
	}
	if k := s.HDFS.Kerberos; k != nil {
		settings.HDFS.Kerberos = &hdfs.Kerberos{Principal: k.Principal, Keytab: k.Keytab, Cache: k.Cache, Conf: k.Conf, Service: k.Service, Protection: string(k.Protection)}
	}
	if s.S3.AccessKey.read != nil {
		settings.S3.Keys = s.S3.keys
	}
	return location.NewOpener(settings)
}

func (s S3) keys() (s3.Keys, error) {
	access, accessErr := s.AccessKey.Read()
	secret, secretErr := s.SecretKey.Read()
	token, err := s.SessionToken.Read()
	return s3.Keys{Access: access, Secret: secret, Token: token}, cmp.Or(accessErr, secretErr, err)
}
