// Package manual has only tests, which run the samples in docs.
//
// Shell and Python samples are run as the page has them. Go samples are
// fragments, so each stands again in a test named after it, with the lines that
// set it up and check it in between. A test fails if the two differ.
package manual
