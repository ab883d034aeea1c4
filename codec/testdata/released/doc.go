// Package released is package codec as it was first released. The tests of
// codec compare the two, so never change it.
package released
