version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - { pattern: '^synctest\.Test$', msg: use testenv.Bubble }
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error
    # Imports point one way; docs/architecture.md draws it.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/codec/**", "**/internal/callwire/**", "**/internal/zmtp/**", "!$test"]
          allow: [github.com/skeinmq/skein/codec, github.com/skeinmq/skein/internal/wellknown]
          deny:
            - { pkg: github.com/skeinmq/skein, desc: codecs depend on nothing above them }
        values:
          list-mode: lax
          files: ["**/internal/lastvalue/**", "**/internal/trie/**", "**/internal/typed/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/codec
            - github.com/skeinmq/skein/socket
            - github.com/skeinmq/skein/internal/trie
            - github.com/skeinmq/skein/internal/zmtp
          deny:
            - { pkg: github.com/skeinmq/skein, desc: these have no I/O and know nothing of the engine }
        transport:
          list-mode: lax
          files: ["**/transport/*.go", "**/internal/duplex/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/internal/duplex
            - github.com/skeinmq/skein/internal/loopback
            - github.com/skeinmq/skein/internal/schemename
          deny:
            - { pkg: github.com/skeinmq/skein, desc: transports know nothing of ZMTP or sockets }
        websocket:
          list-mode: lax
          files: ["**/internal/websocket/**", "!$test"]
          deny:
            - { pkg: github.com/skeinmq/skein, desc: WebSocket knows nothing of ZMTP or STOMP }
        one-websocket:
          list-mode: lax
          files: ["!$test"]
          deny:
            - { pkg: github.com/coder/websocket, desc: use internal/websocket; the library is only a peer for tests }
        zws:
          list-mode: lax
          files: ["**/internal/zws/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/transport
            - github.com/skeinmq/skein/internal/duplex
            - github.com/skeinmq/skein/internal/schemename
            - github.com/skeinmq/skein/internal/websocket
            - github.com/skeinmq/skein/internal/zmtp
          deny:
            - { pkg: github.com/skeinmq/skein, desc: ZWS knows nothing of sockets }
        socket:
          list-mode: lax
          files: ["**/socket/**", "!$test"]
          allow: [github.com/skeinmq/skein/socket, github.com/skeinmq/skein/transport, github.com/skeinmq/skein/internal/keyname]
          deny:
            - { pkg: github.com/skeinmq/skein, desc: socket is the vocabulary that the layers above share }
        mechanism:
          list-mode: lax
          files: ["**/internal/mechanism/**", "!$test"]
          allow: [github.com/skeinmq/skein/socket, github.com/skeinmq/skein/internal/zmtp]
          deny:
            - { pkg: github.com/skeinmq/skein, desc: mechanisms know no transport or queue }
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/socket
            - github.com/skeinmq/skein/internal/callwire
            - github.com/skeinmq/skein/internal/descriptor
            - github.com/skeinmq/skein/internal/grace
            - github.com/skeinmq/skein/internal/mechanism
            - github.com/skeinmq/skein/internal/ratelog
            - github.com/skeinmq/skein/transport
            - github.com/skeinmq/skein/internal/duplex
            - github.com/skeinmq/skein/internal/lastvalue
            - github.com/skeinmq/skein/internal/scheme
            - github.com/skeinmq/skein/internal/trie
            - github.com/skeinmq/skein/internal/trust
            - github.com/skeinmq/skein/internal/zws
            - github.com/skeinmq/skein/internal/zmtp
          deny:
            - { pkg: github.com/skeinmq/skein, desc: the engine moves frames and knows no pattern }
        pattern:
          list-mode: lax
          files: ["**/pattern/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/codec
            - github.com/skeinmq/skein/socket
            - github.com/skeinmq/skein/pattern
            - github.com/skeinmq/skein/transport
            - github.com/skeinmq/skein/internal/callwire
            - github.com/skeinmq/skein/internal/engine
            - github.com/skeinmq/skein/internal/lastvalue
            - github.com/skeinmq/skein/internal/schemename
            - github.com/skeinmq/skein/internal/typed
          deny:
            - { pkg: github.com/skeinmq/skein, desc: patterns are thin over the engine }
            - { pkg: github.com/prometheus, desc: metrics belong under metrics }
            - { pkg: go.opentelemetry.io, desc: spans belong under tracing }
        no-node:
          list-mode: lax
          files: ["**/pattern/**", "**/metrics/rpcmetrics/**", "**/metrics/internal/**", "**/tracing/rpctrace/**", "!$test"]
          deny:
            - { pkg: github.com/cockroachdb/pebble, desc: a program with no node links no store }
            - { pkg: github.com/hashicorp/memberlist, desc: a program with no node links no gossip }
        rpcmetrics:
          list-mode: lax
          files: ["**/metrics/rpcmetrics/**", "**/metrics/internal/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/socket
            - github.com/skeinmq/skein/pattern/rpc
            - github.com/skeinmq/skein/metrics/internal
          deny:
            - { pkg: github.com/skeinmq/skein, desc: the metrics of calls link no node }
            - { pkg: go.opentelemetry.io, desc: spans belong under tracing }
        rpctrace:
          list-mode: lax
          files: ["**/tracing/rpctrace/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/socket
            - github.com/skeinmq/skein/pattern/rpc
            - github.com/skeinmq/skein/transport
          deny:
            - { pkg: github.com/skeinmq/skein, desc: the spans of calls link no node }
            - { pkg: github.com/prometheus, desc: metrics belong under metrics }
            - { pkg: go.opentelemetry.io/otel/sdk, desc: the program chooses its SDK }
        jmstrace:
          list-mode: lax
          files: ["**/tracing/jmstrace/**", "!$test"]
          allow: [github.com/skeinmq/skein/codec$, github.com/skeinmq/skein/jms$]
          deny:
            - { pkg: github.com/skeinmq/skein, desc: the spans of messages use only the node's public API }
            - { pkg: github.com/prometheus, desc: metrics belong under metrics }
            - { pkg: go.opentelemetry.io/otel/sdk, desc: the program chooses its SDK }
        no-tracing:
          list-mode: lax
          files: ["**/jms/**", "**/config/**", "**/cmd/**", "**/discovery/**", "**/metrics/**", "!$test"]
          deny:
            - { pkg: go.opentelemetry.io, desc: only a program that imports a package under tracing links OpenTelemetry }
            - { pkg: github.com/skeinmq/skein/tracing, desc: only a program that imports a package under tracing links OpenTelemetry }
        jms:
          list-mode: lax
          files: ["**/jms/**", "!**/jms/gateway/**", "!$test"]
          allow:
            - github.com/skeinmq/skein/codec
            - github.com/skeinmq/skein/socket
            - github.com/skeinmq/skein/pattern
            - github.com/skeinmq/skein/jms
            - github.com/skeinmq/skein/transport
            - github.com/skeinmq/skein/internal/scheme
            - github.com/skeinmq/skein/internal/descriptor
            - github.com/skeinmq/skein/internal/replicaset
            - github.com/skeinmq/skein/internal/engine # only for jms/internal/link: see the next rule
            - github.com/skeinmq/skein/internal/grace
            - github.com/skeinmq/skein/internal/linking
            - github.com/skeinmq/skein/internal/ratelog
            - github.com/skeinmq/skein/internal/trust
            - github.com/skeinmq/skein/internal/wellknown
          deny:
            - { pkg: github.com/skeinmq/skein, desc: the node reaches sockets only through package link }
            - { pkg: github.com/skeinmq/skein/jms/gateway, desc: the node knows no gateway }
        links:
          list-mode: lax
          files: ["**/jms/**", "!**/jms/internal/link/**", "!$test"]
          deny:
            - { pkg: github.com/skeinmq/skein/internal/engine, desc: only package link holds a node's sockets }
        gateway:
          list-mode: lax
          files: ["**/jms/gateway/**"]
          allow: [github.com/skeinmq/skein/jms/internal/session, github.com/skeinmq/skein/jms/internal/wire]
          deny:
            - { pkg: github.com/skeinmq/skein/jms/internal, desc: gateways use the node's public API and client sessions }
            - { pkg: github.com/skeinmq/skein/internal/engine, desc: gateways use only the node's public API }
        users:
          list-mode: lax
          files: ["**/bench/**", "**/cmd/**", "**/examples/**", "**/config/**", "**/discovery/**", "**/metrics/**", "**/tracing/**", "!$test"]
          deny:
            - { pkg: github.com/skeinmq/skein/internal/engine, desc: use the public API }
            - { pkg: github.com/skeinmq/skein/internal/zmtp, desc: use the public API }
  exclusions:
    presets:
      - std-error-handling
    rules:
      - { path: jms/internal/wire/error.go, linters: [errname] } # codes are named as on the wire
      - { path: internal/manual/, linters: [errcheck], source: '^\s*go ' } # as the manual has them
      - { linters: [unparam], source: 'socket\.Msg\) \(\[\]\[\]byte, error\)' } # Serve sets a handler's signature

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/skeinmq/skein]
