package discovery

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
)

var (
	childName  = flag.String("child-name", "", "internal: the name of a child process")
	childRoles = flag.String("child-roles", "", "internal: any of home, producer and consumer")
	childSeed  = flag.String("child-seed", "", "internal: the child's seed")
	childDir   = flag.String("child-dir", "", "internal: the child's directory")
)

func TestFiveProcessesConvergeAndConsumeEveryConfirmedMessage(t *testing.T) {
	t.Parallel()
	if *childName != "" {
		runChild(t)
	}
	c := &cluster{t: t, views: map[string]string{}, waiting: map[string]bool{}, consumed: map[string]bool{}, progress: map[string]int{}}
	c.launch("a", "home consumer")
	c.await("the seed listens", func() bool { return c.seed != "" })
	b, killed, d := c.launch("b", "home producer"), c.launch("c", "producer consumer"), c.launch("d", "producer")
	c.agree("a b c d")
	c.works("a consumed", "b confirmed", "c confirmed", "c consumed", "d confirmed")

	require.NoError(t, killed.process.Kill())
	b.tell("cut")
	c.agree("a d")
	c.agree("b")
	c.works("a consumed", "b confirmed", "d confirmed") // b stores its own, and nobody can take them

	e := c.launch("e", "home producer consumer")
	c.agree("a d e")
	b.tell("mend")
	c.agree("a b d e")
	c.works("e confirmed", "e consumed", "d confirmed")

	for _, producer := range []child{b, d, e} {
		producer.tell("rest")
	}
	c.await("every confirmed message is consumed", func() bool {
		return c.progress["b rested"]+c.progress["d rested"]+c.progress["e rested"] == 3 && len(c.waiting) == 0
	})
}

// A cluster is the parent's record of what its children have said.
type cluster struct {
	t *testing.T

	mu       sync.Mutex
	seed     string
	views    map[string]string
	waiting  map[string]bool // confirmed, and not yet consumed
	consumed map[string]bool
	progress map[string]int // by child and verb
}

type child struct {
	process *os.Process
	orders  io.Writer
}

func (c child) tell(order string) { fmt.Fprintln(c.orders, order) }

func (c *cluster) launch(name, roles string) child {
	self, err := os.Executable()
	require.NoError(c.t, err)
	c.mu.Lock()
	cmd := exec.CommandContext(c.t.Context(), self, "-test.run=^"+c.t.Name()+"$",
		"-child-name", name, "-child-roles", roles, "-child-seed", c.seed, "-child-dir", c.t.TempDir())
	c.mu.Unlock()
	orders, err := cmd.StdinPipe()
	require.NoError(c.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(c.t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(c.t, cmd.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			c.hear(name, lines.Text())
		}
	})
	c.t.Cleanup(func() {
		reading.Wait()
		assert.Error(c.t, cmd.Wait(), "it runs until it is killed")
	})
	return child{cmd.Process, orders}
}

func (c *cluster) hear(name, line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	verb, rest, _ := strings.Cut(line, " ")
	c.progress[name+" "+verb]++
	switch verb {
	case "gossips":
		if c.seed == "" {
			c.seed = rest
		}
	case "sees":
		c.views[name] = rest
	case "confirmed":
		if !c.consumed[rest] {
			c.waiting[rest] = true
		}
	case "consumed":
		c.consumed[rest] = true
		delete(c.waiting, rest)
	case "rested":
	default:
		c.t.Errorf("%s: %s", name, line)
	}
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return holds()
	})
}

// agree waits until each of some children sees all of them, and no other.
func (c *cluster) agree(members string) {
	c.t.Helper()
	c.await("presence is "+members, func() bool {
		return !slices.ContainsFunc(strings.Fields(members), func(name string) bool { return c.views[name] != members })
	})
}

// works waits until each of some things has happened 20 times more.
func (c *cluster) works(things ...string) {
	c.t.Helper()
	for _, thing := range things {
		c.mu.Lock()
		goal := c.progress[thing] + 20
		c.mu.Unlock()
		c.await(thing, func() bool { return c.progress[thing] >= goal })
	}
}

// runChild takes orders until its parent has gone.
func runChild(t *testing.T) {
	ctx, wire, work := t.Context(), new(cable), jms.Queue("work")
	n, err := jms.Open(jms.Config{Dir: *childDir, Bind: anyPort, Client: socket.Config{Dial: wire.dial, RedialMax: 200 * time.Millisecond}})
	require.NoError(t, err)
	if strings.Contains(*childRoles, "home") {
		require.NoError(t, n.DeclareQueue(work.Name(), jms.QueueConfig{RetryDelay: -1, MaxDeliveries: -1}))
	}
	door, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go wire.relay(door, n.Endpoints()[0])
	g := join(t, Config{Name: *childName, Seeds: []string{*childSeed}, Node: n, Endpoints: []string{"tcp://" + door.Addr().String()}, Pace: 2 * pace, tap: wire.tap})
	fmt.Println("gossips", g.Address())
	go func() {
		for range g.Watch(ctx) {
			fmt.Println("sees", names(g))
		}
	}()

	if strings.Contains(*childRoles, "consumer") {
		c, err := n.Consume(ctx, work, jms.ConsumerConfig{})
		require.NoError(t, err)
		go func() {
			fmt.Println("failed", c.Listen(ctx, func(_ context.Context, d *jms.Delivery) error {
				_, err := fmt.Println("consumed", d.ID)
				return err
			}))
		}()
	}
	producing, rest := context.WithCancel(ctx)
	defer rest()
	if strings.Contains(*childRoles, "producer") {
		go produce(producing, n, work)
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		map[string]func(){"cut": wire.cut, "mend": wire.mend, "rest": rest}[orders.Text()]()
	}
	panic("the parent has gone")
}

func produce(ctx context.Context, n *jms.Node, to jms.Destination) {
	defer fmt.Println("rested")
	tick := time.NewTicker(10 * time.Millisecond)
	for i := 0; ctx.Err() == nil; i++ {
		m := codec.Text("tea")
		m.ID = fmt.Sprint(*childName, i)
		// A send to a home that is then cut off would wait for its return.
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		if n.Send(attempt, to, m) == nil {
			fmt.Println("confirmed", m.ID)
		}
		cancel()
		<-tick.C
	}
}
