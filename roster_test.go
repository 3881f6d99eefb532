package roster

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestParseID(t *testing.T) {
	for text, want := range map[string]uint64{
		"0": 0, "\t42": 42, "007": 7, "9223372036854775807": MaxID, "9007199254740993": 1<<53 + 1,
		"900000.0": 900000, "900000.000": 900000, "12,00": 12, "9007199254740991.0": 1<<53 - 1,
	} {
		if got, err := ParseID([]byte(text)); err != nil || got != want {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]error{
		"": errEmpty, "  ": errEmpty, "-1": errNegative, "-0.5": errNegative, "9223372036854775808": errTooLarge,
		"9e+05": errExponent, "1.2E+10": errExponent, "1e3": errExponent, "9007199254740992.0": errRounded,
		"1,234": errGrouped, "5.000": errGrouped, "5,000": errGrouped, "1 234 567": errGrouped,
		"1.5": ErrNotNumeric, "abc": ErrNotNumeric, "0x10": ErrNotNumeric, "1_000": ErrNotNumeric, "NaN": ErrNotNumeric, ".0": ErrNotNumeric,
	} {
		if got, err := ParseID([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%q gave %d, %v; want %v", text, got, err, want)
		}
	}
}

func TestStrings(t *testing.T) {
	// XXH64("a") is 0xd24ec4f1a98c6e5b. Published ids depend on this.
	if got := StringID([]byte("a")); got != 0x524ec4f1a98c6e5b {
		t.Errorf("got %x", got)
	}
	for text, valid := range map[string]bool{"US-CA": true, "北 京": true, "": false, "a\nb": false, "caf\xe9": false, "\ufffd": false, strings.Repeat("x", 1025): false} {
		if err := CheckString([]byte(text)); (err == nil) != valid {
			t.Errorf("%.20q gave %v", text, err)
		}
	}
}

func TestParseTime(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	parser := TimeParser{Zone: zone}
	for want, spellings := range map[time.Time][]string{
		time.Date(2027, 6, 18, 0, 0, 0, 0, zone): {"2027-06-18", "2027/6/18", "20270618", "18 Jun 2027", "18-JUN-2027", "June 18, 2027", "2027年6月18日"},
		time.Date(2027, 6, 18, 21, 30, 0, 0, zone): {
			"2027-06-18T21:30:00+08:00", "2027-06-18T13:30:00Z", "2027-06-18 21:30", "2027-06-18 13:30:00+00", "2027-06-18 13:30:00 UTC",
			"2027-06-18 9:30 PM", "20270618213000", "1813325400", "1813325400.0", "1813325400000", "1813325400000000", "1813325400000000000",
		},
	} {
		for _, text := range spellings {
			if got, err := parser.Parse(text); err != nil || !got.Equal(want) {
				t.Errorf("%q gave %v, %v", text, got, err)
			}
		}
	}
	for text, want := range map[string]error{"01/02/2027": errAmbiguousTime, "1.2.27 10:00": errAmbiguousTime, "46556": errDayNumber, "soon": errTime, "2027-13-01": errTime, "20271301": errTime, "": errEmpty} {
		if got, err := parser.Parse(text); !errors.Is(err, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestParseAttrs(t *testing.T) {
	got, err := ParseAttrs([]byte(` {"status": " Paused", "parent": 9007199254740993, "a": {"z": 1.50, "b": "<\u00e9>"}}`))
	if want := `{"a":{"b":"<é>","z":1.50},"parent":9007199254740993,"status":"paused"}`; err != nil || string(got.JSON) != want || !got.Paused {
		t.Errorf("got %s, %v, %v", got.JSON, got.Paused, err)
	}
	for text, want := range map[string]string{
		`[]`: "not a JSON object", `null`: "not a JSON object", `{} 1`: "text after", `{"status":"off"}`: "status: not active", `{"status":{}}`: "status: not active",
		`{"ends":"01/02/2027"}`: "ends: may have", `{"group":"yes"}`: "group", `{"requires":"geo"}`: "requires", `{"owner":[]}`: "owner",
		`{"a":` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + "}": "nested deeper", `{"a":"` + strings.Repeat("x", MaxAttrsBytes) + `"}`: "longer",
	} {
		if _, err := ParseAttrs([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s gave %v, want %s", text, err, want)
		}
	}
}

func TestSchemaOnlyGrows(t *testing.T) {
	s := Schema{Order: Counter, Items: Int, Dims: map[string]Type{"geo": String}}
	for _, change := range []Schema{{Order: Clock}, {Items: String}, {Dims: map[string]Type{"geo": Int}}, {Dims: map[string]Type{"not:geo": Int}}} {
		if _, err := s.Extend(change); !errors.Is(err, ErrInput) {
			t.Errorf("%+v gave %v", change, err)
		}
	}
	grown, err := s.Extend(Schema{Dims: map[string]Type{"sku": Int}})
	if err != nil || grown.TypeOf("sku") != Int || grown.TypeOf("not:geo") != String || len(s.Dims) != 1 {
		t.Errorf("got %+v, %v", grown, err)
	}
}
