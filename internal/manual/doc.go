// Package manual has only tests, which run the samples in docs.
//
// Shell samples, Python samples and whole Go programs are run as the page has them.
// A Go fragment stands again in a test named after it, with the lines that set it up
// and check it in between. A test fails if the page and the test differ.
package manual
