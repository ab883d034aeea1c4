package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
)

// CheckFiles does what [File.Check] does. It also reads and checks each file of keys,
// users, passwords or certificates that the node would use, as [Service.Reload] does. It
// starts nothing, and does not open the store. It returns the warnings about those files,
// which [File.Warnings] does not include.
func (f *File) CheckFiles(o Options) (warnings []error, _ error) {
	warn := func(err error) { warnings = append(warnings, err) }
	if err := cmp.Or(f.Check(o), f.checkFiles(&o)); err != nil {
		return nil, err
	}
	cfg, err := f.nodeConfig(o, warn)
	if err != nil {
		return warnings, err
	}
	errs := []error{f.checkListeners(&o, cfg.Server, warn)}
	for n, section := range f.doc.Bridges {
		err := section.checkFiles()
		if err == nil {
			_, err = section.read(n, "")
		}
		errs = append(errs, err)
	}
	if d := f.doc.Discovery; d != nil && !isPipe(string(d.KeysFile)) { // only a start reads it
		_, err := d.readKeys()
		errs = append(errs, err)
	}
	return warnings, report(errs...)
}

// checkFiles calls checkFile for the files of [server] and [client], and for o.KeyFiles.
func (f *File) checkFiles(o *Options) error {
	errs := []error{f.doc.Server.checkFiles(), f.doc.Client.checkFiles()}
	for _, label := range sortedKeys(o.KeyFiles) {
		for _, path := range o.KeyFiles[label].Paths {
			if err := checkFile(path); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", label, err))
			}
		}
	}
	return report(errs...)
}

func (s *securitySection) checkFiles() error {
	return checkFilesAt(s.place, map[string][]filePath{
		"curve_secret_file": {s.CurveSecretFile}, "curve_server_file": s.CurveServerFile, "curve_allow": s.CurveAllow,
		"plain_users_file": {s.PlainUsersFile}, "plain_password_file": {s.PlainPasswordFile},
		"tls_cert": {s.TLSCert}, "tls_key": {s.TLSKey}, "tls_ca": {s.TLSCA},
	})
}

func (b *bridgeSection) checkFiles() error {
	return checkFilesAt(b.place, map[string][]filePath{
		"password_file": {b.PasswordFile}, "tls_cert": {b.TLSCert}, "tls_key": {b.TLSKey}, "tls_ca": {b.TLSCA},
	})
}

func checkFilesAt(section place, pathsByKey map[string][]filePath) error {
	var errs []error
	for _, key := range sortedKeys(pathsByKey) {
		for _, path := range pathsByKey[key] {
			errs = append(errs, section.key(key).wrap(checkFile(string(path))))
		}
	}
	return errors.Join(errs...)
}

// checkFile refuses a file that a start would read but a reload must not. One is a pipe,
// which could keep the reload, and so the node's Close, waiting for ever. The other is a
// PEM file that ends within a block: crypto/x509 skips that block, which would revoke an
// authority or break a chain.
func checkFile(path string) error {
	if isPipe(path) {
		return fmt.Errorf("%s is a pipe or a device, which can be read only once: to reload, the node needs a regular file", path)
	}
	text, _ := os.ReadFile(path) // it may be a directory, and whoever needs the file reports an error
	begin := bytes.LastIndex(text, []byte("\n-----BEGIN"))
	if begin >= 0 && !pemEnd.Match(text[begin:]) {
		return fmt.Errorf("%s is cut off within a PEM block, as a file is while it is being written", path)
	}
	return nil
}

var pemEnd = regexp.MustCompile(`\n-----END [^\n]*-----`)

// isPipe reports whether path exists, and is neither a regular file nor a directory.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
