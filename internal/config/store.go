package config

import (
	"cmp"
	"os"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/detail/doris"
)

// Embedded names the default store.
const Embedded = "embedded"

// Store says where the detail tables are. The address is a secret, as it may hold the password.
type Store struct {
	Address  Secret `yaml:"store"`
	Password Secret `yaml:"store_password"`
}

// Doris returns the address of a dataset's store, or nil for the embedded one. A
// given address comes first, then the dataset's, then the file's.
func (c Config) Doris(d Dataset, given string) (_ *doris.Address, err error) {
	for _, setting := range []Secret{d.Address, c.Address} {
		if given == "" && err == nil {
			given, err = setting.Read()
		}
	}
	if err != nil || given == "" || strings.EqualFold(given, Embedded) {
		return nil, err
	}
	address, err := doris.ParseAddress(given)
	if err != nil {
		return nil, roster.Inputf("%w", err)
	}
	password := address.Password()
	for _, setting := range []Secret{d.Password, c.Password} {
		if password == "" && err == nil {
			password, err = setting.Read()
		}
	}
	address.Password = func() string { return cmp.Or(password, os.Getenv("ROSTER_DORIS_PASSWORD")) }
	return &address, err
}
