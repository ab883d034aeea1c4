// Package deploy has no code. Its folder holds Prometheus alert rules and a systemd unit,
// which docs/monitoring.md explains, and its tests check both against a real node.
package deploy
