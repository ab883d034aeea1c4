package config_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func Example() {
	file, err := config.Load("testdata/shop.toml")
	if err != nil {
		log.Fatal(err)
	}
	orders, err := file.Destination("new-orders")
	if err != nil {
		log.Fatal(err)
	}
	service, err := file.Open(config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()

	err = service.Node().Send(context.Background(), orders, codec.Text("two teas"))
	fmt.Println(orders, err)
	// Output: queue:orders.eu <nil>
}

// writeFile writes a file in dir, and returns its path.
func writeFile(dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		log.Fatal(err)
	}
	return path
}

func tempDir() string {
	dir, err := os.MkdirTemp("", "config")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

func ExampleError() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	_, err := config.Load(writeFile(dir, "node.toml", "[queues.orders]\nmax_delivries = 5\n"))
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		fmt.Println(mistake.Line, mistake.Key)
		fmt.Println(mistake.Err)
	}
	// Output:
	// 2 queues.orders.max_delivries
	// unknown key: did you mean "max_deliveries"?
}

func ExamplePlan() {
	dir := tempDir()
	defer os.RemoveAll(dir)
	file, err := config.Load(writeFile(dir, "node.toml", `node.bind = "tcp://127.0.0.1:7400"`))
	if err != nil {
		fmt.Println(err)
		return
	}

	// Options add to the file, as the flags of "skein node" do.
	plan := file.Plan(config.Options{Bind: []string{"inproc://shop"}})
	fmt.Println(plan.Bind)
	// Output: [tcp://127.0.0.1:7400 inproc://shop]
}

func ExampleSocket() {
	dir := tempDir()
	defer os.RemoveAll(dir)
	file, err := config.Load(writeFile(dir, "node.toml", `sockets.prices.bind = "inproc://prices"`))
	if err != nil {
		fmt.Println(err)
		return
	}

	// The program chooses the socket's type, and the file gives the rest.
	prices, err := file.Socket("prices")
	if err != nil {
		fmt.Println(err)
		return
	}
	pub := pattern.NewPub(prices.Config)
	defer pub.Close()
	fmt.Println(prices.Attach(pub))
	// Output: [inproc://prices] <nil>
}

func ExampleService_Reload() {
	dir := tempDir()
	defer os.RemoveAll(dir)
	file, err := config.Load(writeFile(dir, "node.toml", "[queues.orders]"))
	if err != nil {
		fmt.Println(err)
		return
	}
	service, err := file.Open(config.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer service.Close()

	writeFile(dir, "node.toml", "[queues.orders]\n[queues.refunds]")
	result, err := service.Reload(context.Background())
	fmt.Println(result.Changed, err)
	// Output: [queue:refunds: declared] <nil>
}

// A program that reads its own file of users reads it again at each reload.
func ExampleKeyFiles() {
	dir := tempDir()
	defer os.RemoveAll(dir)
	users := writeFile(dir, "users", "ann:tea")

	var readOptions func(*config.File) (config.Options, error)
	readOptions = func(*config.File) (config.Options, error) {
		text, err := os.ReadFile(users)
		passwords := map[string]string{}
		for line := range strings.FieldsSeq(string(text)) {
			user, password, _ := strings.Cut(line, ":")
			passwords[user] = password
		}
		server := socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(passwords)}
		return config.Options{
			Node:     jms.Config{Server: server},
			Reread:   readOptions,
			KeyFiles: map[string]config.KeyFiles{"staff": {Kind: config.PlainUsers, Paths: []string{users}}},
		}, err
	}
	file := new(config.File)
	options, err := readOptions(file)
	if err != nil {
		fmt.Println(err)
		return
	}
	service, err := file.Open(options)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer service.Close()

	writeFile(dir, "users", "bob:coffee")
	result, err := service.Reload(context.Background())
	fmt.Println(result.Changed, err)
	// Output: [staff: removed ann; added bob] <nil>
}
