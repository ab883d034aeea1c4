// Package topic owns the matching of routing keys against binding patterns,
// by the rules of RabbitMQ's topic exchange.
//
// Keys and patterns are words between dots. In a pattern the word "*" stands
// for exactly one word and "#" for zero or more; in a key, or as part of a
// longer word, they are ordinary text. A word may be empty, as in "a..b", but
// the empty string has no words at all.
//
// The package imports no other package of Skein.
package topic
