package selector_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/selector"
)

const yes, no, unknown = "TRUE", "FALSE", "unknown"

func parse(t require.TestingT, text string) *selector.Selector {
	s, err := selector.Parse(text)
	require.NoError(t, err, "%.200s", text)
	return s
}

// truth tells false from unknown by whether the negation matches.
func truth(t *testing.T, m *codec.Message, text string) string {
	t.Helper()
	switch {
	case parse(t, text).Match(m):
		return yes
	case parse(t, "NOT ("+text+")").Match(m):
		return no
	}
	return unknown
}

func assertAll(t *testing.T, m *codec.Message, want string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.Equal(t, want, truth(t, m, text), text)
	}
}

// sample has a property of each type, and none called "absent" or "unknown".
func sample() *codec.Message {
	m := codec.Text("body")
	for name, v := range map[string]codec.Value{
		"flag":         codec.BoolValue(true),
		"n":            codec.IntValue(7),
		"half":         codec.FloatValue(0.5),
		"nan":          codec.FloatValue(math.NaN()),
		"region":       codec.StringValue("eu"),
		"digits":       codec.StringValue("7"),
		"empty":        codec.StringValue(""),
		"blob":         codec.BytesValue([]byte("eu")),
		"größe":        codec.IntValue(1),
		"$_1":          codec.IntValue(2),
		"content-type": codec.StringValue("it's"),
		`a"b`:          codec.IntValue(3),
		"in":           codec.IntValue(4),
	} {
		m.SetProperty(name, v)
	}
	return m
}

func TestBlankNilAndZeroSelectorsMatchEverything(t *testing.T) {
	for _, s := range []*selector.Selector{nil, {}, parse(t, "")} {
		assert.True(t, s.Match(sample()))
		assert.Empty(t, s.String())
	}
	assert.True(t, parse(t, " \t\f\r\n").Match(sample()))
}

func TestLogicHasThreeValues(t *testing.T) {
	m := sample()
	// In this order AND is the lesser, OR the greater, and NOT the mirror image.
	values := []string{no, unknown, yes}
	for i, a := range values {
		assertAll(t, m, values[2-i], "NOT "+a)
		for j, b := range values {
			assertAll(t, m, values[min(i, j)], a+" AND "+b)
			assertAll(t, m, values[max(i, j)], a+" OR "+b)
			for k, c := range values {
				assertAll(t, m, values[min(i, j, k)], a+" AND "+b+" AND "+c)
				assertAll(t, m, values[max(i, min(j, k))], a+" OR "+b+" AND "+c)
				assertAll(t, m, values[max(min(2-i, j), k)], "NOT "+a+" AND "+b+" OR "+c)
			}
		}
	}
}

func TestWhatIsMissingIsUnknownExceptToIsNull(t *testing.T) {
	m := sample()
	assertAll(t, m, unknown,
		"absent", "absent = absent", "absent <> 1", "1 < absent", "absent + 1 = 1", "-absent = 0",
		"absent IN ('a')", "absent NOT IN ('a')", "absent LIKE '%'", "absent NOT LIKE '%'",
		"absent BETWEEN 1 AND 2", "absent NOT BETWEEN 1 AND 2")
	assertAll(t, m, yes, "absent IS NULL", "empty IS NOT NULL", "blob IS NOT NULL")
	assertAll(t, m, no, "absent IS NOT NULL", "n IS NULL")
}

func TestOnlyLikeTypesCompare(t *testing.T) {
	m := sample()
	assertAll(t, m, yes,
		"flag", "flag = TRUE", "flag <> FALSE", "(n > 1) = flag", "region = 'eu'", "region <> 'EU'",
		"region <> 'eu '", "region IN ('uk', 'eu')", "region NOT IN ('e')", "empty IN ('')", "n NOT IN ('7')")
	assertAll(t, m, no,
		"digits = 7", "digits <> 7", "digits > 1", "n = '7'", "flag = 1", "flag = 'true'",
		"n IN ('7')", "n LIKE '%'", "blob = 'eu'", "blob = blob",
		"region > digits", "region <= region", "flag >= flag")
	assertAll(t, m, unknown, "n", "region", "digits + 1 = 8", "+digits = '7'", "-flag = 1")
}

func TestNumbersArePromotedAsInJava(t *testing.T) {
	m := sample()
	assertAll(t, m, yes,
		"n = 7.0", "n / 2 = 3", "-n / 2 = -3", "n / 2.0 = 3.5", "n * half = 3.5", "-half = -.5", "+n = 7",
		"1 + 2 * 3 = 7", "(1 + 2) * 3 = 9", "7 - 2 - 1 = 4", "8 / 4 / 2 = 1", "1 / 2 * 2.0 = 0", "n - -n = 14",
		"9007199254740993 > 9007199254740992", "9007199254740993 = 9007199254740992.0",
		"16777217 = 16777216f", "16777217 > 16777216d", "0.1f <> 0.1", "0.1f + 0.2f = 0.3f", "0.1 + 0.2 <> 0.3",
		"2147483647 + 1 = 2147483648", "9223372036854775807 + 1 = -9223372036854775808",
		"-9223372036854775808 / -1 = -9223372036854775808",
		"1.0 / 0 > 1e308", "1 / -0.0 < -1e308", "0.0 = -0.0", "nan <> nan")
	assertAll(t, m, no, "nan = nan", "nan < 1", "nan >= 1", "0.0 / 0 = 0")
	assertAll(t, m, unknown, "n / 0 = 0")
}

func TestNumbersAreWrittenAsInJava(t *testing.T) {
	assertAll(t, sample(), yes,
		"57L = 57", "+57 = 57", "017 = 15", "0x1F = 31", "0b101 = 5", "0xFFFFFFFFFFFFFFFF = -1", "0x1e+2 = 32",
		"1_000 = 1000", "1__0 = 10", "0_7 = 7", "1_0.2_5 = 10.25",
		"7. = 7", ".5 = half", "7E3 = 7000", "-57.9E2 = -5790", "5e-1 = half", "09.5 = 9.5", "0x1.8p1 = 3",
		"0x.8P0f = half", "0e-999 = 0", "0x0p1 = 0", "4.9e-324 > 0")
}

func TestBetweenMeansItsTwoComparisons(t *testing.T) {
	m := sample()
	values := []string{"1", "n", "9.5", "nan", "absent", "region"}
	for _, v := range values {
		for _, low := range values {
			for _, high := range values {
				fill := func(form string) string { return fmt.Sprintf(form, v, low, high) }
				assertAll(t, m, truth(t, m, fill("%[1]s >= %[2]s AND %[1]s <= %[3]s")), fill("%s BETWEEN %s AND %s"))
				assertAll(t, m, truth(t, m, fill("%[1]s < %[2]s OR %[1]s > %[3]s")), fill("%s NOT BETWEEN %s AND %s"))
			}
		}
	}
}

func TestNamesHaveCaseAndKeywordsDoNot(t *testing.T) {
	assertAll(t, sample(), yes,
		"n between 1 aNd 9\r\n\tand not false", "Region IS NULL", "jmspriority IS NULL", "größe = 1", "$_1 = 2",
		`"content-type" = 'it''s'`, `"a""b" = 3`, `"in" = 4`, "iſ IS NULL", "nothing IS NULL")
}

func TestHeadersAreReadByTheirJMSNames(t *testing.T) {
	m := &codec.Message{
		ID: "id", CorrelationID: "cause", Type: "order", Destination: "queue:a", ReplyTo: "queue:b",
		Timestamp: time.UnixMilli(1), Expiration: time.UnixMilli(2), DeliveryTime: time.UnixMilli(3),
		DeliveryCount: 5, Persistent: true, Redelivered: true,
	}
	m.SetPriority(0)
	m.SetProperty("JMSType", codec.StringValue("hidden by the header"))
	m.SetProperty("JMSXGroupID", codec.StringValue("g"))
	assertAll(t, m, yes,
		"JMSMessageID = 'id'", "JMSCorrelationID = 'cause'", "JMSType = 'order'",
		"JMSDestination = 'queue:a'", "JMSReplyTo = 'queue:b'",
		"JMSTimestamp = 1", "JMSExpiration = 2", "JMSDeliveryTime = 3", "JMSPriority = 0",
		"JMSXDeliveryCount = 5", "JMSDeliveryMode = 'PERSISTENT'", "JMSRedelivered", "JMSXGroupID = 'g'")
}

func TestUnsetHeadersHaveTheirDefaults(t *testing.T) {
	assertAll(t, &codec.Message{}, yes,
		"JMSMessageID IS NULL", "JMSCorrelationID IS NULL", "JMSType IS NULL",
		"JMSDestination IS NULL", "JMSReplyTo IS NULL",
		"JMSTimestamp = 0", "JMSExpiration = 0", "JMSDeliveryTime = 0", "JMSPriority = 4",
		"JMSXDeliveryCount = 0", "JMSDeliveryMode = 'NON_PERSISTENT'", "NOT JMSRedelivered")
}

const typical = "region IN ('eu', 'uk') AND JMSPriority >= 4 AND n * half BETWEEN 1 AND 5"

func TestMatchDoesNotAllocate(t *testing.T) {
	m, s := sample(), parse(t, typical+` AND flag AND blob IS NOT NULL AND "content-type" LIKE '%i_''%s%'`)
	require.True(t, s.Match(m))
	assert.Zero(t, testing.AllocsPerRun(100, func() { s.Match(m) }))
}

func BenchmarkMatch(b *testing.B) {
	m, s := sample(), parse(b, typical)
	b.ReportAllocs()
	for b.Loop() {
		if !s.Match(m) {
			b.Fatal("no match")
		}
	}
}
