package stomp

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// The headers by which a client controls a dedup window, and is told of repeats.
const (
	// allowRepeatHeader is a header of SEND.
	allowRepeatHeader = "skein_allow_repeat"
	// repeatsHeader and repeatIDsHeader are headers of RECEIPT: a count, and a list of ids.
	repeatsHeader, repeatIDsHeader = "skein_repeats", "skein_repeat_ids"

	// maxRepeatIDs keeps that list, in bytes, within what clients take for a header.
	maxRepeatIDs = 8 << 10
)

// takeAllowRepeat reports whether a SEND is to be stored even if it is a repeat. It removes
// the header, so that the header does not become a property that a consumer might pass on.
func takeAllowRepeat(f *frame.Frame) (bool, error) {
	if !f.Has(allowRepeatHeader) {
		return false, nil
	}
	text := f.Get(allowRepeatHeader)
	allow, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, fmt.Errorf("the header %q is %.80q: write true or false", allowRepeatHeader, text)
	}
	f.Headers = slices.DeleteFunc(f.Headers, func(h mapping.Header) bool { return h.Name == allowRepeatHeader })
	return allow, nil
}

// addRepeats adds to a RECEIPT the count of the messages that were not stored again, and as
// many of their ids as fit. An id may hold a comma or a line break, so each id is escaped.
func addRepeats(receipt *frame.Frame, ids []string) {
	if len(ids) == 0 {
		return
	}
	var listed []string
	room := maxRepeatIDs
	for _, id := range ids {
		id = url.PathEscape(id)
		room -= len(id) + len(",")
		if room < 0 {
			break
		}
		listed = append(listed, id)
	}
	receipt.Add(repeatsHeader, strconv.Itoa(len(ids)))
	receipt.Add(repeatIDsHeader, strings.Join(listed, ","))
}
