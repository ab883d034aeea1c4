package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/skeinmq/skein/internal/replicaset"
)

// replicaFlags make a node a replica of a replica set.
type replicaFlags struct {
	Replica  *string  `placeholder:"NAME" help:"Be the replica that has this name in --replicas. Needs --dir."`
	Replicas []string `placeholder:"NAME=ENDPOINT,..." sep:"none" help:"Every replica of the replica set, usually 3 or 5. This replica's endpoint is the default of --bind. May repeat."`

	endpoints map[string]string // by name, once read has run
}

// Commas, line ends or spaces separate the items of --replicas. A space alone separates two
// items only before NAME=SCHEME://, since a path may contain a space.
var (
	itemEnd         = regexp.MustCompile(`[,\r\n]`)
	spaceBeforeItem = regexp.MustCompile(`\s+([\w-]+\s*=\s*[\w+.-]+://)`)
)

// read takes --replicas apart. Package config checks the names and the endpoints.
func (f *replicaFlags) read() error {
	if f.Replica != nil && strings.TrimSpace(*f.Replica) == "" {
		return errors.New("--replica cannot be empty")
	}
	f.endpoints = map[string]string{}
	for _, list := range f.Replicas {
		before := len(f.endpoints)
		for _, item := range itemEnd.Split(spaceBeforeItem.ReplaceAllString(list, ",$1"), -1) {
			if strings.TrimSpace(item) == "" {
				continue
			}
			name, endpoint, err := cutReplica(item)
			if err != nil {
				return fmt.Errorf("--replicas: %w", err)
			}
			if _, twice := f.endpoints[name]; twice {
				return fmt.Errorf("--replicas names the replica %.80q twice: give each a name of its own", name)
			}
			f.endpoints[name] = endpoint
		}
		if len(f.endpoints) == before {
			return errors.New("--replicas cannot be empty")
		}
	}
	return nil
}

// cutReplica takes NAME=ENDPOINT apart.
func cutReplica(item string) (name, endpoint string, _ error) {
	name, endpoint, _ = strings.Cut(item, "=")
	name, endpoint = replicaName(name), strings.TrimSpace(endpoint)
	if name == "" || endpoint == "" || strings.Contains(name, "://") {
		return "", "", fmt.Errorf("%.80q is not NAME=ENDPOINT, as a=tcp://127.0.0.1:7401 is", strings.TrimSpace(item))
	}
	return name, endpoint, nil
}

// replicaName returns a name in the form that replicas compare.
func replicaName(text string) string {
	name, _ := replicaset.CleanName(text) // package config or the node refuses a bad name
	return name
}
