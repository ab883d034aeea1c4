// Package style holds only tests, which check rules of Skein's source code that the linter
// has no check for.
//
// Of Skein's packages it imports only testenv.
package style
