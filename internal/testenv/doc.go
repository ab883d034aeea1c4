// Package testenv gives tests their surroundings: a fake clock, deadlines, certificates,
// ports, networks, programs from this module and from outside it, and shared test data.
//
// It also decides how much a test does. By default the tests are quick and need only Go: a
// slow test is skipped, a seeded test runs few seeds, and a test that lacks something from
// outside the module is skipped with the reason. When the environment variable CI is
// "true", every test runs in full, and a test that lacks something fails.
//
// It imports no other package of Skein.
package testenv
