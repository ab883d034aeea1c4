// Package storetest has the disks that tests put a store on: one that can lose
// power, and one that can fill up.
//
// It imports no other package of Skein.
package storetest
