package gateway_test

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mellium.im/sasl"
	"mellium.im/xmlstream"
	library "mellium.im/xmpp"
	"mellium.im/xmpp/jid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/xmpp"
)

// oddPasswords are passwords that SASLprep changes, by user.
var oddPasswords = map[string]string{"units": "5µm²", "spaces": "a\u00a0b\u00adc", "emoji": "µ🙂"}

func startProsody(t *testing.T, cert testenv.Certificate) *testenv.Server {
	testenv.OnlyInCI(t, "starts Prosody")
	s := testenv.NewServer(t, testenv.GatewayPorts)
	s.Args = []string{testenv.Program(t, "prosody"), "-F", "--config", write(t, s.Dir, "prosody.cfg.lua", fmt.Sprintf(`
		run_as_root = true
		data_path = %[1]q
		certificates = %[1]q
		interfaces = {"127.0.0.1"}
		c2s_ports = {%[2]s}
		c2s_require_encryption = false
		c2s_stanza_size_limit = 100000
		modules_enabled = {"roster", "saslauth", "tls", "ping", "smacks", "limits"}
		limits = {c2s = {rate = "10kb/s"}} -- as Debian has it
		unlimited_jids = {"ada@localhost", "bot@localhost", "twin@localhost"}
		modules_disabled = {"s2s"}
		authentication = "internal_plain"
		ssl = {certificate = %[3]q, key = %[4]q}
		log = {info = "*console"}
		VirtualHost "localhost"
		VirtualHost "plain"
			allow_unencrypted_plain_auth = true
			disable_sasl_mechanisms = {"SCRAM-SHA-1", "SCRAM-SHA-256"}
		Component "rooms.localhost" "muc"`, s.Dir, s.Port, cert.File, cert.KeyFile))}
	accounts := filepath.Join(s.Dir, "localhost", "accounts")
	require.NoError(t, os.MkdirAll(accounts, 0o700))
	for _, user := range []string{"ada", "bot", "twin", "limited", "reader"} {
		write(t, accounts, user+".dat", `return {password = "sesame"}`)
	}
	plainAccounts := filepath.Join(s.Dir, "plain", "accounts")
	require.NoError(t, os.MkdirAll(plainAccounts, 0o700))
	for user, password := range oddPasswords {
		write(t, accounts, user+".dat", `return {password = "`+password+`"}`)
		write(t, plainAccounts, user+".dat", `return {password = "`+password+`"}`)
	}
	return s.Run()
}

// A person is at a client that is not the bridge's.
type person struct {
	t       *testing.T
	conn    net.Conn
	stanzas chan seenStanza
}

type seenStanza struct {
	XMLName xml.Name
	Type    string `xml:"type,attr"`
	From    string `xml:"from,attr"`
	Body    string `xml:"body"`
}

func logIn(t *testing.T, s *testenv.Server) *person {
	conn, err := net.Dial("tcp", "127.0.0.1:"+s.Port)
	require.NoError(t, err)
	self := jid.MustParse("ada@localhost")
	session, err := library.NewSession(context.Background(), self.Domain(), self, conn, library.Secure, library.NewNegotiator(func(*library.Session, *library.StreamConfig) library.StreamConfig {
		return library.StreamConfig{Features: []library.StreamFeature{library.SASL("", "sesame", sasl.ScramSha1), library.BindResource()}}
	}))
	require.NoError(t, err)
	p := &person{t, conn, make(chan seenStanza, 1000)}
	go func() {
		_ = session.Serve(library.HandlerFunc(func(r xmlstream.TokenReadEncoder, start *xml.StartElement) error {
			var h seenStanza
			err := xml.NewTokenDecoder(xmlstream.MultiReader(xmlstream.Token(*start), r)).Decode(&h)
			p.stanzas <- h
			return err
		}))
	}()
	t.Cleanup(func() { _ = conn.Close() })
	p.say("<presence/>")
	p.expect("presence", "")
	return p
}

func (p *person) say(stanzas string) {
	_, err := io.WriteString(p.conn, stanzas)
	require.NoError(p.t, err)
}

// expect passes over stanzas up to one with a name and a type.
func (p *person) expect(name, typ string) seenStanza {
	p.t.Helper()
	for ctx := soon(p.t); ; {
		select {
		case h := <-p.stanzas:
			if h.XMLName.Local == name && h.Type == typ && (typ != "groupchat" || h.Body != "") {
				return h
			}
		case <-ctx.Done():
			require.FailNow(p.t, "no stanza came", "%s %s", name, typ)
		}
	}
}

func TestProsody(t *testing.T) {
	cert := testenv.NewCertificate(t)
	prosody := startProsody(t, cert)
	routes := func(out []gateway.Out, in ...gateway.In) gateway.Config {
		return gateway.Config{URL: "xmpp://127.0.0.1:" + prosody.Port, TLS: cert.TLS, User: "Bot@localhost", Password: "sesame", Out: out, In: in}
	}
	const breakOut = `</body></message><message to="twin@localhost"><body>&amp; ]]>`

	t.Run("AMessageGoesEachWay", func(t *testing.T) {
		node, ada := openNode(t, jms.Config{}), logIn(t, prosody)
		connect(t, xmpp.OpenBridge, node, routes([]gateway.Out{{From: a, To: "chat:ada@localhost"}}, gateway.In{From: "Chat:ADA@localhost", To: b}))
		send(t, node, a, with(codec.Text(breakOut), `"><x>`, breakOut))
		assert.Equal(t, breakOut, ada.expect("message", "chat").Body)

		var forged strings.Builder // the server writes attributes in any order
		for i := range 20 {
			fmt.Fprintf(&forged, ` xmlns:n%[1]d="urn:%[1]d" n%[1]d:from="twin@localhost"`, i)
		}
		ada.say(`<message to="bot@localhost" type="chat"` + forged.String() + `><body>tea &lt;3</body><thread>7</thread><subject>s</subject><x xmlns="http://etherx.jabber.org/streams"/></message>`)
		m := next(t, consume(t, node, b))
		assert.Equal(t, []any{"tea <3", "7", "s", true}, []any{text(t, m), m.CorrelationID, m.Property("xmpp_subject").String(), m.Persistent})
		assert.Contains(t, m.Property("xmpp_from").String(), "ada@localhost/")
	})

	t.Run("AChangeOfPresenceReachesTheTopic", func(t *testing.T) {
		node, ada := openNode(t, jms.Config{}), logIn(t, prosody)
		changes := consume(t, node, jms.Topic("news.#"))
		connect(t, xmpp.OpenBridge, node, routes(nil, gateway.In{From: "presence:ada@localhost", To: jms.Topic("news.presence")}))
		ada.expect("presence", "subscribe")
		ada.say(`<presence type="subscribed" to="bot@localhost"/>`)
		expect := func(state string) *codec.Message {
			for {
				if m := next(t, changes); m.Property("xmpp_presence").String() == state {
					return m
				}
			}
		}
		expect("available")
		ada.say(`<presence><show>away</show><status>at lunch</status></presence>`)
		assert.Equal(t, "at lunch", text(t, expect("away")))
		ada.say(`<presence type="unavailable"/>`)
		assert.Contains(t, expect("unavailable").Property("xmpp_from").String(), "ada@localhost")
	})

	t.Run("ARoomBridgedBothWaysDoesNotEcho", func(t *testing.T) {
		node, ada := openNode(t, jms.Config{}), logIn(t, prosody)
		const room = "room:ops@rooms.localhost"
		connect(t, xmpp.OpenBridge, node, routes([]gateway.Out{{From: a, To: room}}, gateway.In{From: room, To: b}))
		ada.say(`<presence to="ops@rooms.localhost/ada"><x xmlns="http://jabber.org/protocol/muc"/></presence>`)
		send(t, node, a, codec.Text("deployed"))
		assert.Equal(t, seenStanza{xml.Name{Space: "jabber:client", Local: "message"}, "groupchat", "ops@rooms.localhost/test", "deployed"}, ada.expect("message", "groupchat"))
		ada.say(`<message to="ops@rooms.localhost" type="groupchat"><body>thanks</body></message>`)
		assert.Equal(t, "thanks", text(t, next(t, consume(t, node, b))))
	})

	t.Run("CarriesHeadersAndStructuredBodies", func(t *testing.T) {
		node, twin := openNode(t, jms.Config{}), routes(nil, gateway.In{From: "chat:*", To: b})
		twin.Name, twin.User, twin.URL, twin.TLS = "twin", "twin@localhost", "xmpp+plain://127.0.0.1:"+prosody.Port, nil
		connect(t, xmpp.OpenBridge, node, routes([]gateway.Out{{From: a, To: "chat:twin@localhost"}}))
		connect(t, xmpp.OpenBridge, node, twin)
		m := with(codec.Map(map[string]codec.Value{"b": codec.BytesValue([]byte{0})}), "note", breakOut)
		m.CorrelationID, m.Type, m.ReplyTo = "c", "t", "queue:r"
		m.SetProperty("n", codec.IntValue(5))
		comeBackWhole(t, node, []*codec.Message{m})
	})

	t.Run("CarriesATrace", func(t *testing.T) {
		carriesATrace(t, func(t *testing.T, node *jms.Node) {
			twin := routes(nil, gateway.In{From: "chat:*", To: b})
			twin.Name, twin.User = "twin", "twin@localhost"
			connect(t, xmpp.OpenBridge, node, routes([]gateway.Out{{From: a, To: "chat:twin@localhost"}}))
			connect(t, xmpp.OpenBridge, node, twin)
		})
	})

	t.Run("DeadLettersOnlyWhatCannotGoOut", func(t *testing.T) {
		node, ada := openNode(t, jms.Config{}), logIn(t, prosody)
		bad := map[string]*codec.Message{
			"no body of bytes": codec.Bytes([]byte("x")), "control character": codec.Text("\x1b"), "the server": codec.Text(strings.Repeat("x", 150_000)),
			"service-unavailable": with(codec.Text("x"), "xmpp_to", "nobody@localhost"), "no address": with(codec.Text("x"), "xmpp_to", "a b@"),
		}
		for reason, m := range bad {
			m.Type = reason
			if m.Property("xmpp_to").Type() == codec.TypeMissing {
				with(m, "xmpp_to", "ada@localhost")
			}
			send(t, node, a, m)
		}
		send(t, node, a, with(codec.Text("good"), "xmpp_to", "ada@localhost"))
		begin(t, xmpp.OpenBridge, node, routes([]gateway.Out{{From: a, To: "chat:*"}}))
		letters := consume(t, node, dead)
		for range bad {
			m := next(t, letters)
			assert.Contains(t, m.DeadReason, m.Type)
		}
		assert.Equal(t, "good", ada.expect("message", "chat").Body)
	})

	t.Run("TheServerKeepsWhatTheNodeHasNotStored", func(t *testing.T) {
		node, ada := openNode(t, jms.Config{OutboxMessages: 1}), logIn(t, prosody)
		cfg := routes(nil, gateway.In{From: "chat:*", To: jms.Queue("later")})
		first := connect(t, xmpp.OpenBridge, node, cfg)
		ada.say(`<message to="bot@localhost" type="chat"><body>1</body></message><message to="bot@localhost" type="chat"><body>2</body></message>`)
		await(t, first, func(s gateway.Stats) bool { return s.Received == 1 })
		require.NoError(t, first.Close())
		connect(t, xmpp.OpenBridge, node, cfg)
		require.NoError(t, node.DeclareQueue("later", jms.QueueConfig{}))
		inbox := consume(t, node, jms.Queue("later"))
		assert.Equal(t, "1", text(t, next(t, inbox)))
		for text(t, next(t, inbox)) != "2" {
			t.Log("a repeat")
		}
	})

	t.Run("LogsInWithAPasswordThatSASLprepChanges", func(t *testing.T) {
		for user, password := range oddPasswords {
			for _, host := range []string{"localhost", "plain"} {
				cfg := routes(nil, gateway.In{From: "chat:*", To: c})
				cfg.URL, cfg.TLS, cfg.User, cfg.Password = "xmpp+plain://127.0.0.1:"+prosody.Port, nil, user+"@"+host, password
				connect(t, xmpp.OpenBridge, openNode(t, jms.Config{}), cfg)
			}
		}
	})

	t.Run("AcknowledgesABacklogStepByStepUnderARateLimit", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		for range 200 { // each route has minutes of work
			send(t, node, a, codec.Text(strings.Repeat("a", 8000)))
			send(t, node, b, with(codec.Text("b"), "p", strings.Repeat("<", 2000)))
		}
		cfg := routes([]gateway.Out{{From: a, To: "chat:reader@localhost"}, {From: b, To: "chat:reader@localhost"}})
		cfg.User = "limited@localhost"
		bridge := connect(t, xmpp.OpenBridge, node, cfg)
		require.Eventually(t, func() bool {
			return queueStats(node, a).Acknowledged >= 3 && queueStats(node, b).Acknowledged >= 3
		}, timeout, 20*time.Millisecond)
		require.NoError(t, bridge.Stats().Err)
	})

	t.Run("ComesBackAfterARestart", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		bridge := connect(t, xmpp.OpenBridge, node, routes([]gateway.Out{{From: a, To: "chat:ada@localhost"}}))
		prosody.Stop(os.Kill)
		send(t, node, a, codec.Text("later"))
		prosody.Start()
		await(t, bridge, func(s gateway.Stats) bool { return s.Sent == 1 })
		assert.Equal(t, "later", logIn(t, prosody).expect("message", "chat").Body)
	})

	t.Run("SaysWhyItIsDown", func(t *testing.T) {
		wrong, untrusted := routes(nil, gateway.In{From: "chat:*", To: c}), routes(nil, gateway.In{From: "chat:*", To: c})
		wrong.Password, untrusted.TLS = "x", nil
		for want, cfg := range map[string]gateway.Config{"logging in": wrong, "certificate": untrusted} {
			bridge := begin(t, xmpp.OpenBridge, openNode(t, jms.Config{}), cfg)
			await(t, bridge, func(s gateway.Stats) bool { return strings.Contains(s.Err.Error(), want) })
		}
	})
}
