package roster

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// MaxID is the highest item id, member id and sequence number.
const MaxID uint64 = math.MaxInt64

// ExactFloatLimit is the first integer that a float64 may have rounded.
const ExactFloatLimit = 1 << 53

// ErrNotNumeric is the cause of rejecting text where an integer id belongs.
var ErrNotNumeric = errors.New("not a whole number")

var (
	errEmpty    = errors.New("empty")
	errNegative = errors.New("negative")
	errTooLarge = fmt.Errorf("larger than %d", MaxID)
	errExponent = errors.New("in exponent form, so a spreadsheet or a float may have rounded it; save the column as text or integers")
	errRounded  = errors.New("has a decimal point and is too large to be exact, so it may have been rounded")
	errGrouped  = errors.New("has digit separators; save the column as plain digits")

	// A decimal comma takes at most two zeros: "5,000" may mean five thousand.
	zeroFraction = regexp.MustCompile(`^(\d+)(\.0+|,00?)$`)
	exponentForm = regexp.MustCompile(`^[+-]?\d+([.,]\d*)?[eE][+-]?\d+$`)
	negativeForm = regexp.MustCompile(`^-\d+(\.\d+)?$`)
	groupedForm  = regexp.MustCompile(`^\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+$`)
	ambiguousDot = regexp.MustCompile(`^[1-9]\d{0,2}\.000$`)
)

// ParseID reads an integer id or sequence number. It never goes through a float.
func ParseID(text []byte) (uint64, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return 0, errEmpty
	}
	if whole, ok := bytes.CutSuffix(text, []byte(".0")); ok { // as pandas writes every id
		if id, err := strconv.ParseUint(string(whole), 10, 53); err == nil {
			return id, nil
		}
	}
	id, err := strconv.ParseUint(string(text), 10, 63)
	switch {
	case err == nil:
		return id, nil
	case exponentForm.Match(text):
		return 0, errExponent
	case negativeForm.Match(text):
		return 0, errNegative
	case ambiguousDot.Match(text):
		return 0, errGrouped
	case zeroFraction.Match(text):
		if id, err = strconv.ParseUint(string(zeroFraction.FindSubmatch(text)[1]), 10, 53); err != nil {
			return 0, errRounded
		}
		return id, nil
	case groupedForm.Match(text):
		return 0, errGrouped
	case errors.Is(err, strconv.ErrRange):
		return 0, errTooLarge
	}
	return 0, ErrNotNumeric
}

// StringID is the id that stands for a string: its XXH64, seed 0, without the
// top bit. Every process derives the same id with no coordination; the store
// refuses a second string that has the id of another.
func StringID(text []byte) uint64 { return xxhash.Sum64(text) & MaxID }

// Clash refuses two strings that have one id.
func Clash(id uint64, a, b string) error {
	return Inputf("the strings %q and %q hash to the same id %d and would merge; rename one of them", a, b, id)
}

// CheckString reports why text cannot be a string id.
func CheckString(text []byte) error { return checkName(text, MaxStringIDBytes) }

// CheckDim reports why name cannot be a dimension.
func CheckDim(name string) error { return checkName([]byte(name), MaxDimBytes) }

func checkName(text []byte, limit int) error {
	switch {
	case len(text) == 0:
		return errEmpty
	case len(text) > limit:
		return fmt.Errorf("longer than the limit of %d bytes", limit)
	case isPlainASCII(text):
		return nil
	case !utf8.Valid(text) || bytes.ContainsRune(text, utf8.RuneError):
		// U+FFFD is what decoders leave for bytes they lost: two ids may have merged.
		return errors.New("not valid UTF-8; save the file as UTF-8")
	case bytes.ContainsFunc(text, unicode.IsControl):
		return errors.New("holds a line break or another control character")
	}
	return nil
}

func isPlainASCII(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}
