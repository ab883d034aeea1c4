package replicaset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANameIsTrimmedAndPutInLowerCase(t *testing.T) {
	name, valid := CleanName(" Zone_1-B\n")
	assert.Equal(t, "zone_1-b", name)
	assert.True(t, valid)
}

func TestOnlyShortASCIINamesAreValid(t *testing.T) {
	// In lower case, the Kelvin sign would be a valid "k".
	for _, typed := range []string{"", " ", "a b", "a.b", "ç", "\u212a", strings.Repeat("a", 65)} {
		_, valid := CleanName(typed)
		assert.False(t, valid, "%q", typed)
	}
}
