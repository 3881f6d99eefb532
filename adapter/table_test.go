package adapter

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLeadingNumberAgreesWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail := rapid.StringMatching(`([,/:é\x00][0-9x]{0,9})?`).Draw(t, "tail")
		long := rapid.StringMatching(`[0-9]{40}|9223372036854775[0-9]{24}`).Draw(t, "digits")
		for size := range len(long) {
			digits := long[:size]
			want, err := strconv.ParseUint(digits, 10, 63)
			if err != nil || size > 1 && strings.HasPrefix(digits, "0") {
				want, size = 0, 0
			}
			if got, n := LeadingNumber([]byte(digits + tail)); got != want || n != size {
				t.Fatalf("%q gave %d, %d", digits+tail, got, n)
			}
		}
	})
}
