// Package config reads the TOML file that declares a node: its endpoints, security, peers
// and resources, and the logical names by which a program finds destinations and sockets
// (what JMS calls administered objects). docs/configuration.md lists every key.
//
// [Load] or [LoadFor] reads and checks a file. [File.Open] then starts the node and every
// other part that the file switches on, and [Service.Reload] applies later changes to the
// file.
//
// The package may import any public package of Skein, and no public package imports it.
package config
