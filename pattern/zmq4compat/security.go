package zmq4compat

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/plain"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// secure puts Skein's form of sec into cfg.
func secure(cfg socket.Config, sec zmq4.Security, listens bool) (socket.Config, error) {
	if !usesPassword(sec) {
		if sec != nil && sec.Type() != zmq4.NullSecurity {
			return cfg, fmt.Errorf("bad WithSecurity: a %T cannot run on Skein; set Config.Security through WithConfig", sec)
		}
		return cfg, nil
	}
	if cfg.Security != nil {
		return cfg, errors.New("bad WithSecurity: Config.Security is set too; give only one")
	}
	// go-zeromq has no accessor for these.
	fields := reflect.ValueOf(sec).Elem()
	user, password := fields.FieldByName("user"), fields.FieldByName("pass")
	if user.Kind() != reflect.Slice || password.Kind() != reflect.Slice {
		return cfg, errors.New("bad WithSecurity: this version of go-zeromq hides its password; set Config.Security through WithConfig")
	}
	client := security.PlainClient{User: string(user.Bytes()), Password: string(password.Bytes())}
	if !listens {
		cfg.Security = client
		return cfg, nil
	}
	cfg.Security = security.PlainServer{}
	if cfg.Authorize == nil {
		cfg.Authorize = security.AllowPasswords(map[string]string{client.User: client.Password})
	}
	return cfg, nil
}

// usesPassword reports whether sec is go-zeromq's own PLAIN. Any other has a
// handshake of its own, whose checks would be skipped.
func usesPassword(sec zmq4.Security) bool {
	return reflect.TypeOf(sec) == reflect.TypeOf(plain.Security("", ""))
}
