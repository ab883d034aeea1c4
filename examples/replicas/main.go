// Replicas shows a queue that outlives the process that runs it. It starts the three
// replicas of a replica set as processes, and kills their leader while orders are on their
// way. The replicas would usually be on three machines, with tcp:// endpoints.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

var orders = jms.Queue("orders")

func main() {
	replica := flag.String("replica", "", "run as the replica with this name")
	dir := flag.String("dir", "", "with -replica, the directory that holds each replica's directory")
	flag.Parse()
	var err error
	if *replica != "" {
		err = serve(*replica, *dir)
	} else {
		err = run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// endpoints returns the endpoint of each replica, by its name.
func endpoints(dir string) map[string]string {
	all := map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		all[name] = "ipc://" + filepath.Join(dir, name+".sock")
	}
	return all
}

// serve runs one replica, until its input ends.
func serve(name, dir string) error {
	node, err := jms.Open(jms.Config{
		Dir:       filepath.Join(dir, name),
		Replica:   name,
		Replicas:  endpoints(dir),
		Resources: jms.Resources{Queues: map[string]jms.QueueConfig{orders.Name(): {}}},
		// By default a client may not ask who leads. Only this machine can connect here.
		Authorize: func(jms.Access) error { return nil },
	})
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, node.Close())
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "replicas")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	replicas := map[string]*exec.Cmd{}
	for name := range endpoints(dir) {
		replica, err := startReplica(ctx, name, dir)
		if err != nil {
			return err
		}
		defer kill(replica)
		replicas[name] = replica
	}

	// A client names every replica, and finds the leader by itself.
	client, err := jms.Open(jms.Config{Peers: slices.Collect(maps.Values(endpoints(dir)))})
	if err != nil {
		return err
	}
	defer client.Close()

	if err := send(ctx, client, 1, 100); err != nil {
		return err
	}
	fmt.Println("sent 100 orders")
	leader, err := findLeader(ctx, client, endpoints(dir)["a"])
	if err != nil {
		return err
	}

	// The sender has no code for a failover: Send waits for the next leader.
	sent := make(chan error, 1)
	go func() { sent <- send(ctx, client, 101, 200) }()
	kill(replicas[leader])
	fmt.Println("killed the leader")
	if err := <-sent; err != nil {
		return err
	}
	fmt.Println("sent 100 more")
	return receive(ctx, client, 200)
}

// startReplica runs this program again, as a replica.
func startReplica(ctx context.Context, name, dir string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	replica := exec.CommandContext(ctx, self, "-replica", name, "-dir", dir)
	replica.Stderr = os.Stderr
	if _, err := replica.StdinPipe(); err != nil { // it closes when this process ends
		return nil, err
	}
	return replica, replica.Start()
}

// kill does no harm to a replica that is dead already.
func kill(replica *exec.Cmd) {
	_ = replica.Process.Kill()
	_ = replica.Wait()
}

// findLeader asks the replica at an endpoint for the name of its leader.
func findLeader(ctx context.Context, client *jms.Node, endpoint string) (string, error) {
	id, err := client.WaitPeer(ctx, endpoint)
	if err != nil {
		return "", err
	}
	for {
		set, err := client.Admin(id).ReplicaSet(ctx)
		if err != nil || set.Leader != "" {
			return set.Leader, err
		}
		time.Sleep(50 * time.Millisecond) // an election is under way
	}
}

// send returns once a majority of the replicas has each order on its disk.
func send(ctx context.Context, client *jms.Node, first, last int) error {
	for i := first; i <= last; i++ {
		if err := client.Send(ctx, orders, codec.Text(fmt.Sprint("order ", i))); err != nil {
			return err
		}
	}
	return nil
}

// receive takes all that the queue has, and fails unless that is what was sent.
func receive(ctx context.Context, client *jms.Node, count int) error {
	consumer, err := client.Consume(ctx, orders, jms.ConsumerConfig{})
	if err != nil {
		return err
	}
	var batch jms.Batch
	for {
		d, err := consumer.TryReceive(ctx)
		if errors.Is(err, jms.ErrEmpty) {
			break
		} else if err != nil {
			return err
		}
		batch = append(batch, d)
		order, err := d.Text()
		if err != nil {
			return err
		}
		if want := fmt.Sprint("order ", len(batch)); order != want {
			return fmt.Errorf("received %q in place of %q", order, want)
		}
	}
	if len(batch) != count {
		return fmt.Errorf("received %d orders of %d", len(batch), count)
	}
	fmt.Printf("received all %d orders, once each and in order\n", count)
	return batch.Ack(ctx)
}
