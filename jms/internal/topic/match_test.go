package topic

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// binding returns the ith pattern of a fleet's subscriptions, of which six in
// ten are exact, and a key that it matches.
func binding(i int) (pattern, key string) {
	app := []string{"prices", "orders", "metrics", "alerts", "logs"}[i/10%5]
	region := []string{"eu", "us", "asia", "africa", "latam", "oceania", "gulf"}[i%7]
	event := []string{"created", "updated", "deleted"}[i%3]
	words := []string{app, region, fmt.Sprintf("unit%06d", i), event}
	key = strings.Join(words, ".")
	switch i % 10 {
	case 6:
		words[1] = "*"
	case 7:
		words[3] = "*"
	case 8:
		words[3] = "#"
	case 9:
		words = []string{"#", words[2], event}
	}
	return strings.Join(words, "."), key
}

// BenchmarkMatch should take at most three times as long among 100,000
// patterns as among 100. Hot keys belong to 100 of the patterns, and scattered
// keys to all of them; both come in random order.
func BenchmarkMatch(b *testing.B) {
	for _, spread := range []string{"hot", "scattered"} {
		for _, patterns := range []int{100, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", spread, patterns), func(b *testing.B) {
				var x Index[int]
				for i := range patterns {
					pattern, _ := binding(i)
					x.Add(pattern, i)
				}
				used := patterns
				if spread == "hot" {
					used = 100
				}
				random := rand.New(rand.NewPCG(1, 2))
				keys := make([]string, 1<<18)
				for i := range keys {
					_, keys[i] = binding(random.IntN(used))
				}
				var dst []int
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					dst = x.Match(keys[i%len(keys)], dst[:0])
					if len(dst) != 1 {
						b.Fatalf("matched %v", dst)
					}
				}
			})
		}
	}
}

func BenchmarkRemoveAmongValues(b *testing.B) {
	for _, values := range []int{100, 100_000} {
		b.Run(fmt.Sprint(values), func(b *testing.B) {
			var x Index[int]
			for i := range values {
				x.Add("a.*", i)
			}
			for i := 0; b.Loop(); i++ {
				x.Remove("a.*", i%values)
				x.Add("a.*", i%values)
			}
		})
	}
}
