package config

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// declareOver logs in to an AMQP listener, and declares a queue that the server names.
func declareOver(s *Service, secure *tls.Config, login amqp091.Authentication) error {
	url := s.Addresses()["amqp"]
	if !strings.Contains(url, "://") {
		url = "amqp://" + url
	}
	conn, err := amqp091.DialConfig(url, amqp091.Config{SASL: []amqp091.Authentication{login}, TLSClientConfig: secure.Clone()})
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err == nil {
		_, err = channel.QueueDeclare("", false, true, true, false, nil)
	}
	return err
}

func password(user, password string) amqp091.Authentication {
	return &amqp091.PlainAuth{Username: user, Password: password}
}

func TestAMQPClientsHaveTheNodesUsersAndRulesAndMetrics(t *testing.T) {
	s := open(t, load(t, `
		server.plain_users_file = "users.txt"
		access = [{users = "ops", actions = ["declare", "consume"], destinations = "queue:amq.gen-*"}]`),
		Options{AMQP: []string{"127.0.0.1:0"}, Metrics: "127.0.0.1:0"})
	assert.ErrorContains(t, declareOver(s, nil, password("ops", "guess")), "(403)")
	assert.ErrorContains(t, declareOver(s, nil, password("orders", "sesame")), "ACCESS_REFUSED")
	assert.NoError(t, declareOver(s, nil, password("ops", "sesame")))

	response, err := http.Get("http://" + s.Addresses()["metrics"] + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Regexp(t, `\nskein_amqp_errors_total [12]\n`, string(body))
}

func TestAnAMQPClientsCertificateNamesItsUser(t *testing.T) {
	cert, external := testenv.NewCertificate(t), new(amqp091.ExternalAuth)
	file := fmt.Sprintf(`
		access = [{users = "localhost", actions = "*"}]
		[amqp]
		bind = " AMQPS://127.0.0.1:0"
		tls_cert = %[1]q
		tls_ca = %[1]q
		tls_key = %[2]q
	`, cert.File, cert.KeyFile)
	f := load(t, file)
	assert.Empty(t, f.Warnings(Options{}))
	s := open(t, f, Options{})
	assert.NoError(t, declareOver(s, cert.TLS, external))
	assert.ErrorContains(t, declareOver(s, cert.TLS, password("localhost", "any")), "ACCESS_REFUSED", "a password that nothing checks names no user")
	assert.Error(t, declareOver(s, &tls.Config{RootCAs: cert.TLS.RootCAs}, password("localhost", "any")))

	s = open(t, load(t, file+`plain_users_file = "users.txt"`), Options{})
	assert.ErrorContains(t, declareOver(s, cert.TLS, external), "(403)", "a certificate does not stand in for a password")
}

func TestAMQPDoesNotOpenANodeThatHasCURVE(t *testing.T) {
	o := Options{Node: jms.Config{Server: socket.Config{Security: security.CurveServer{Secret: security.GenerateKey()}, Authorize: security.AllowAnyKey()}}}
	_, err := load(t, `amqp.bind = "127.0.0.1:0"`).Open(o)
	assert.ErrorContains(t, err, "give plain_users_file in [amqp]")
}

func TestTheLogSaysThatAMQPClientsCannotDeclare(t *testing.T) {
	var log strings.Builder
	s := open(t, load(t, `amqp.bind = "127.0.0.1:0"`), Options{Node: jms.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
	assert.ErrorContains(t, declareOver(s, nil, password("guest", "guest")), "ACCESS_REFUSED")
	require.NoError(t, s.Close())
	assert.Contains(t, log.String(), "give --admin")
}

func TestAMistakeInAMQPsSectionHasItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"insecure = true":                             "needs the key bind",
		"bind = '5672'":                               "f:2: amqp.bind[1]: bind \"5672\": write HOST:PORT, such as 127.0.0.1:5672",
		"bind = 'ws://a:1'":                           "write HOST:PORT",
		"bind = ['a:1', 'a:1']":                       "listed twice",
		"bind = 'a:1'\nmax_message_size = '1GiB'":     "f:3: amqp.max_message_size: ",
		"bind = 'a:1'\ntls_cert = 'c'\ntls_key = 'k'": "f:3: amqp.tls_cert: needs a tls://",
	} {
		_, err := read("[amqp]\n" + text)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, "amqp: bind=\"a:1\" max_message_size=1024\n", load(t, "amqp = {bind = 'a:1', max_message_size = '1KiB'}").Summary())
}

func TestAFileCanNameAMQPsStandardExchangesWithoutDeclaringThem(t *testing.T) {
	f := load(t, `
		[queues.all]
		dead_letter_exchange = "amq.fanout"
		[[bindings]]
		exchange = "amq.topic"
		queue = "all"
		key = "#"
	`)
	assert.Empty(t, f.Warnings(Options{}))
	node := open(t, f, Options{}).Node()
	declared, err := node.Admin(node.ID()).Resources(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]jms.ExchangeConfig{
		"amq.fanout": {Kind: jms.FanoutExchange, Storage: jms.Transient}, "amq.topic": {Kind: jms.TopicExchange, Storage: jms.Transient},
	}, declared.Exchanges)
}
