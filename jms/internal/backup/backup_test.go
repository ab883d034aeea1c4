package backup

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms/internal/store"
)

type record struct{ key, value string }

// records are a Source.
type records []record

func (r *records) Read(yield func(key, value []byte) bool) (more bool, _ error) {
	for len(*r) > 0 && yield([]byte((*r)[0].key), []byte((*r)[0].value)) {
		*r = (*r)[1:]
	}
	return len(*r) > 0, nil
}

var (
	described = Description{Node: "home", Time: time.Unix(1e9, 0).UTC(), StoreFormat: 3, Replicated: true}
	few       = records{{"i", "home"}, {"y1", "tea"}, {"z1", ""}}
)

func encode(t require.TestingT, d Description, r records) (pieces [][]byte) {
	for e, more := NewEncoder(&r, d), true; more; {
		piece, err := e.Next()
		require.NoError(t, err)
		require.LessOrEqual(t, len(piece.Data), pieceRoom)
		pieces, more = append(pieces, piece.Data), piece.More
	}
	return pieces
}

func fileOf(t require.TestingT, d Description, r records) []byte {
	return slices.Concat(encode(t, d, r)...)
}

// restore also holds Check to the same outcome.
func restore(t *testing.T, file []byte) (kept records, _ error) {
	t.Helper()
	read := func(finish func(*Reader) (Contents, error)) (Contents, error) {
		r, err := NewReader(t.Context(), iotest.DataErrReader(bytes.NewReader(file)), func(Contents) {})
		if err != nil {
			return Contents{}, err
		}
		return finish(r)
	}
	s := store.Memory()
	restored, err := read(func(r *Reader) (Contents, error) { return r.Restore(s) })
	checked, checkErr := read((*Reader).Check)
	require.Equal(t, err, checkErr)
	require.Equal(t, restored, checked)
	store.NewTxn(s).Scan([]byte{0}, []byte{0xff}, func(key, value []byte) bool {
		kept = append(kept, record{string(key), string(value)})
		return true
	})
	return kept, err
}

func TestTheFormatKeepsItsPromises(t *testing.T) {
	promise.Keep(t, "backup", append(promise.Keys[Description]("description.", "json"), fmt.Sprintf("a file: %x", fileOf(t, described, few))))
}

func TestRecordsComeBackWhereverAPieceEnds(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := records{{"i", "home"}}
		for i, size := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(pieceSize-250, pieceSize)), 0, 4).Draw(r, "sizes") {
			want = append(want, record{fmt.Sprint("y", i), string(bytes.Repeat([]byte{1, 2, byte(i)}, size/3+1)[:size])})
		}
		got, err := restore(t, fileOf(r, described, want))
		require.NoError(r, err)
		require.True(r, slices.Equal(want, got))
	})
}

func TestWhatASetKeepsBesideItsHomeIsLeftOut(t *testing.T) {
	got, err := restore(t, fileOf(t, described, records{{"i", "home"}, {"otable", "replicas"}}))
	require.NoError(t, err)
	assert.Equal(t, records{{"i", "home"}}, got)
}

func TestAFileThatIsCutChangedOrExtendedAnywhereIsRefused(t *testing.T) {
	file := fileOf(t, described, few)
	for i := range file {
		_, err := restore(t, file[:i])
		require.ErrorIs(t, err, store.ErrDamaged)
		require.ErrorContains(t, err, "truncated")
		for bit := range 8 {
			changed := bytes.Clone(file)
			changed[i] ^= 1 << bit
			_, err = restore(t, changed)
			require.ErrorIs(t, err, store.ErrDamaged)
			require.ErrorContains(t, err, "damaged")
		}
	}
	for _, tail := range [][]byte{{0}, file} {
		_, err := restore(t, slices.Concat(file, tail))
		require.ErrorContains(t, err, "more bytes follow")
	}
}

func TestBlocksThatAreMissingSwappedOrOfAnotherBackupAreRefused(t *testing.T) {
	large := records{{"i", "home"}, {"y", string(bytes.Repeat([]byte("1234567"), pieceSize/2))}}
	later := described
	later.Time = later.Time.Add(time.Second)
	p, other := encode(t, described, large), encode(t, later, large)
	require.Len(t, p, 4)
	for _, pieces := range [][][]byte{{p[0], p[2], p[3]}, {p[0], p[2], p[1], p[3]}, {p[0], p[1], p[1], p[3]}, {p[0], other[1], other[2], other[3]}} {
		_, err := restore(t, slices.Concat(pieces...))
		require.ErrorContains(t, err, "fail their checksum")
	}
}

func TestANewerFormatIsRefusedAsThat(t *testing.T) {
	newer := described
	newer.StoreFormat = store.Version + 1
	for _, file := range [][]byte{fileOf(t, newer, few), new(checksum).seal(binary.BigEndian.AppendUint32([]byte(magic), version+1), 0)} {
		_, err := restore(t, file)
		require.ErrorIs(t, err, store.ErrNewerFormat)
	}
}

func TestRecordsThatNoNodeCouldHaveAreRefused(t *testing.T) {
	for want, r := range map[string]records{
		"out of order":           {{"i", "home"}, {"i", "home"}},
		"not those of node home": {{"i", "other"}},
		"state of a queue":       {{"c", "\x80"}, {"i", "home"}},
	} {
		_, err := restore(t, fileOf(t, described, r))
		require.ErrorContains(t, err, want)
	}
}

// FuzzReader reads its input as a file, and also as the records of one whose checksums hold.
func FuzzReader(f *testing.F) {
	f.Add(fileOf(f, described, few), uint8(0))
	f.Add([]byte("\x01\x04ihome\x02\x03y1tea"), uint8(2))
	f.Add([]byte("\x01\xff\xff\xff\x7fy"), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, count uint8) {
		e := Encoder{}
		e.piece = e.sum.seal(binary.BigEndian.AppendUint32([]byte(magic), version), 0)
		e.addBlock(descriptionBlock, func() { e.piece = append(e.piece, `{"node":"home","store_format":3}`...) })
		for part := range slices.Chunk(data, 5) {
			e.addBlock(recordsBlock, func() { e.piece = append(e.piece, part...) })
		}
		e.addBlock(endBlock, func() { e.piece = binary.BigEndian.AppendUint64(e.piece, uint64(count)) })
		for _, file := range [][]byte{data, e.piece} {
			if got, err := restore(t, file); err != nil {
				require.ErrorAs(t, err, new(*refusalError))
			} else {
				require.NotEmpty(t, got)
			}
		}
	})
}
