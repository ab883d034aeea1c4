// Package partition decides, for a sender, which home gets each message group or id of a keyed
// destination. A destination is keyed if it is ordered or has a dedup window, or leads to such
// a queue.
//
// The first sender divides the destination among the homes that it is linked to, and sends that
// list of partitions to each of them. The homes store the list, and announce it to every later
// sender. So the list does not depend on which links a sender happens to have: a message whose
// home is down waits, and a new home gets no partition. A partition moves to another home
// automatically only when its old home cannot have any of its groups or ids left.
//
// Homes need no links to each other, so it is the senders that pass each change to the homes
// that lack it.
//
// Of Skein it imports only the packages hosted and wire.
package partition
