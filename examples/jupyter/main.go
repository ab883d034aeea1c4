// Jupyter is a Jupyter kernel that prints each cell back. To try it:
//
//	go run ./examples/jupyter -install ~/.local/share/jupyter
//	jupyter console --kernel skein-echo
//
// The folder is the one that `jupyter --data-dir` prints.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
)

const kernelName = "skein-echo"

func main() {
	dataDir := flag.String("install", "", "install the kernel in Jupyter's data `folder`, which \"jupyter --data-dir\" prints")
	connectionFile := flag.String("connection", "", "run the kernel with the connection `file` that Jupyter wrote")
	flag.Parse()
	var err error
	switch {
	case *dataDir != "":
		err = install(*dataDir)
	case *connectionFile != "":
		signal.Ignore(os.Interrupt) // Jupyter sends it to stop a cell, not the kernel
		err = run(context.Background(), *connectionFile)
	default:
		flag.Usage()
		os.Exit(2)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// install writes the kernel spec, beside a copy of this program: `go run`
// deletes the original.
func install(dataDir string) error {
	dir, err := filepath.Abs(filepath.Join(dataDir, "kernels", kernelName))
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "kernel"+filepath.Ext(self))
	spec, err := json.Marshal(object{
		"argv":         []string{path, "-connection", "{connection_file}"},
		"display_name": "Echo (Skein)",
		"language":     "text",
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(path, program, 0o755), os.WriteFile(filepath.Join(dir, "kernel.json"), spec, 0o644)); err != nil {
		return err
	}
	fmt.Println("installed", kernelName, "in", dir)
	return nil
}
