// Package config reads the TOML file that declares a node: its endpoints,
// security, peers and resources, and the logical names by which a program finds
// destinations and sockets. These are what JMS calls administered objects.
// docs/configuration.md lists every key.
//
// [Load] or [LoadFor] checks a file, and [File.Open] starts all that it switches on.
// The package may import any public package of Skein, and none of those imports it.
package config
