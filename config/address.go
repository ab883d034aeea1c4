package config

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/transport"
)

type bindEndpoint string

func (e *bindEndpoint) UnmarshalText(text []byte) error {
	parsed, err := transport.ParseBind(string(text))
	*e = bindEndpoint(parsed.String())
	return err
}

type dialEndpoint string

func (e *dialEndpoint) UnmarshalText(text []byte) error {
	parsed, err := transport.ParseConnect(string(text))
	*e = dialEndpoint(parsed.String())
	return err
}

// A bindAddress is a host and a port to listen on. The host * means every address of this
// machine, and the port 0 means any free port.
type bindAddress string

func (a *bindAddress) UnmarshalText(text []byte) error {
	host, port, err := net.SplitHostPort(strings.TrimSpace(string(text)))
	host, port = strings.TrimSpace(host), strings.TrimSpace(port)
	number, bad := strconv.ParseUint(port, 10, 16)
	if err != nil || bad != nil && port != "*" || strings.ContainsAny(host, "/;, ") {
		return fmt.Errorf("%.80q is not an address: write HOST:PORT, such as 127.0.0.1:7000", text)
	}
	*a = bindAddress(net.JoinHostPort(cmp.Or(strings.ToLower(host), "*"), strconv.FormatUint(number, 10)))
	return nil
}

func (a *bindAddress) listen() (net.Listener, error) {
	return net.Listen("tcp", strings.TrimPrefix(string(*a), "*"))
}

// A dialAddress is the host and the port at which something is reached.
type dialAddress string

func (a *dialAddress) UnmarshalText(text []byte) error {
	if err := (*bindAddress)(a).UnmarshalText(text); err != nil {
		return err
	}
	if host, port, _ := net.SplitHostPort(string(*a)); host == "*" || port == "0" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%.80q has a wildcard, which is only for bind: write the host and the port", text)
	}
	return nil
}
