package config

import (
	"errors"
	"time"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/internal/credentials"
)

type discoverySection struct {
	place
	Name      string         `toml:"name"`
	Bind      bindAddress    `toml:"bind"`
	Advertise dialAddress    `toml:"advertise"`
	Seeds     []dialAddress  `toml:"seeds,empty"`
	KeysFile  filePath       `toml:"keys_file"`
	Insecure  bool           `toml:"insecure"`
	Endpoints []dialEndpoint `toml:"endpoints,empty"`
	Status    string         `toml:"status,empty"`
	Pace      duration       `toml:"pace"`
}

func (d *discoverySection) check() error {
	var errs []error
	for key, alone := range map[string]discovery.Config{
		"name": {Name: d.Name}, "status": {Status: d.Status}, "pace": {Pace: time.Duration(d.Pace)},
		// Check has no node to ask for its schemes yet, and checkSchemes has already
		// accepted these.
		"endpoints": {Endpoints: texts(d.Endpoints), Schemes: schemesOf(d.Endpoints)},
	} {
		if err := alone.Check(); err != nil {
			errs = append(errs, d.key(key).wrap(err))
		}
	}
	return errors.Join(errs...)
}

func (d *discoverySection) readKeys() ([][]byte, error) {
	if d.KeysFile == "" {
		return nil, nil
	}
	keys, err := credentials.ReadGossipKeys(string(d.KeysFile))
	return keys, d.key("keys_file").wrap(err)
}

func startDiscovery(s *Service, f *File, _ *Options) (err error) {
	d := f.doc.Discovery
	if d == nil {
		return nil
	}
	cfg := discovery.Config{
		Name: d.Name, Bind: string(d.Bind), Advertise: string(d.Advertise), Seeds: texts(d.Seeds), Insecure: d.Insecure,
		Node: s.node, Endpoints: texts(d.Endpoints), Status: d.Status, Pace: time.Duration(d.Pace), Logger: s.log,
	}
	if cfg.Keys, err = d.readKeys(); err != nil {
		return err
	}
	if s.group, err = discovery.Join(cfg); err != nil {
		return d.wrap(err)
	}
	s.addresses["discovery"] = s.group.Address()
	s.onClose(s.group.Close)
	return nil
}
