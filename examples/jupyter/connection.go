package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
)

// A connection is the file in which Jupyter tells a kernel where to listen.
type connection struct {
	Transport string `json:"transport"`
	IP        string `json:"ip"`
	Shell     int    `json:"shell_port"`
	Control   int    `json:"control_port"`
	IOPub     int    `json:"iopub_port"`
	Stdin     int    `json:"stdin_port"`
	Heartbeat int    `json:"hb_port"`
	Scheme    string `json:"signature_scheme"`
	Key       string `json:"key"`
}

func readConnection(path string) (c connection, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, fmt.Errorf("connection file %s: %w", path, err)
	}
	if c.Key != "" && c.Scheme != "hmac-sha256" {
		return c, fmt.Errorf("connection file %s: the signature_scheme is %q, and must be hmac-sha256", path, c.Scheme)
	}
	if min(c.Shell, c.Control, c.IOPub, c.Stdin, c.Heartbeat) <= 0 {
		return c, fmt.Errorf("connection file %s: it needs a shell_port, control_port, iopub_port, stdin_port and hb_port", path)
	}
	return c, nil
}

func (c connection) endpoint(port int) string {
	if c.Transport == "ipc" {
		return fmt.Sprintf("ipc://%s-%d", c.IP, port)
	}
	return c.Transport + "://" + net.JoinHostPort(c.IP, strconv.Itoa(port))
}
