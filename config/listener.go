package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A listenerSection is what [stomp] and [amqp] have in common.
type listenerSection struct {
	securitySection
	name     string // of the section, which in capitals is that of the protocol
	insecure bool
}

// listeners returns where the listeners for other protocols' clients bind.
func (p Plan) listeners() []string { return slices.Concat(p.Stomp, p.AMQP) }

// checkBind checks the section's endpoints, each with the protocol's own check.
func (l *listenerSection) checkBind(bind []string, check func(endpoint string) error) error {
	errs := []error{l.settings().Check(), l.settings().CheckEndpoints(bind), distinct(l.key("bind"), bind)}
	for i, endpoint := range bind {
		errs = append(errs, l.key("bind").item(i).wrap(check(endpoint)))
	}
	return errors.Join(errs...)
}

// inherit reads the section's files into a copy of server, the settings of the node's own
// endpoints. So the listener has the node's settings, except where the section gives its
// own.
func (l *listenerSection) inherit(server socket.Config, warn func(error)) (socket.Config, error) {
	if _, curve := server.Security.(security.CurveServer); curve {
		server.Authorize = nil
	}
	err := l.applyToNode(&server, warn)
	return server, err
}

// secure calls inherit, and then refuses a listener that would admit clients whom the
// node's own endpoints would refuse.
func (l *listenerSection) secure(server socket.Config, bind []string, warn func(error)) (socket.Config, error) {
	guarded := server.Security != nil || server.Authorize != nil || trust.RequiresCertificates(server.TLS)
	server, err := l.inherit(server, warn)
	if err != nil {
		return server, err
	}
	certified := trust.RequiresCertificates(server.TLS) && !slices.ContainsFunc(bind, func(endpoint string) bool { return !credentials.IsTLS(endpoint) })
	if guarded && server.Authorize == nil && !certified && !l.insecure {
		return server, l.errorf("the node checks its peers in a way that %s clients cannot pass, or would pass by: give plain_users_file in [%s], or insecure",
			strings.ToUpper(l.name), l.name)
	}
	return server, nil
}

// addListener makes a listener that has started a part of the service.
func (s *Service) addListener(l *runningListener, endpoints []string, collector prometheus.Collector, closer func() error) {
	s.inForce.listeners = append(s.inForce.listeners, l)
	s.addresses[l.section.name] = strings.ReplaceAll(strings.Join(endpoints, " "), "tcp://", "")
	s.collectors = append(s.collectors, collector)
	s.onClose(closer)
}
