package terminal

import (
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"google.golang.org/protobuf/types/known/timestamppb"
)

func TestParseTime(t *testing.T) {
	const newYork = "America/New_York"
	for _, test := range []struct {
		zone, text string
		first      string
		length     time.Duration
		cause      string
	}{
		{newYork, "2026-03-01", "2026-03-01T05:00:00Z", 24 * time.Hour, ""},
		{newYork, "2026-03-08", "2026-03-08T05:00:00Z", 23 * time.Hour, ""},
		{newYork, "2026-11-01", "2026-11-01T04:00:00Z", 25 * time.Hour, ""},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z", 23 * time.Hour, ""},
		{"Asia/Kathmandu", "2026-03-01 14:30", "2026-03-01T08:45:00Z", time.Minute, ""},
		{"", " 2026-03-01T14:30:15 ", "2026-03-01T14:30:15Z", time.Second, ""},
		{newYork, "2026-03-01T14:30:15+01:00", "2026-03-01T13:30:15Z", 1, ""},
		{newYork, "2026-03-01 14:30Z", "2026-03-01T14:30:00Z", 1, ""},
		{newYork, "2026-03-01T14:30:15.25Z", "2026-03-01T14:30:15.25Z", 1, ""},
		{newYork, "today", "2026-03-08T05:00:00Z", 23 * time.Hour, ""},
		{"Asia/Tokyo", "yesterday", "2026-03-07T15:00:00Z", 24 * time.Hour, ""},
		{newYork, "now", "2026-03-09T01:00:00Z", 1, ""},
		{newYork, "90m", "2026-03-08T23:30:00Z", 1, ""},
		{newYork, "1d", "2026-03-08T02:00:00Z", 1, ""},
		{"", "1w", "2026-03-02T01:00:00Z", 1, ""},
		{newYork, "2026-03-08 02:30", "", 0, "skipped 2026-03-08 02:30"},
		{newYork, "2026-11-01 01:30", "", 0, "write 2026-11-01T01:30:00-04:00 or 2026-11-01T01:30:00-05:00"},
		{"", "2026-02-30", "", 0, "is not a time"},
		{"", "Yesterday", "2026-03-08T00:00:00Z", 24 * time.Hour, ""},
		{"", "yesterday at 2:30 PM", "2026-03-08T14:30:00Z", time.Minute, ""},
		{"", "2026-3-1", "2026-03-01T00:00:00Z", 24 * time.Hour, ""},
		{"", "2026/3/1 9:05", "2026-03-01T09:05:00Z", time.Minute, ""},
		{"", "1 march 2026", "2026-03-01T00:00:00Z", 24 * time.Hour, ""},
		{"", "Mar 1, 2026, 14:30", "2026-03-01T14:30:00Z", time.Minute, ""},
		{"", "NOW", "2026-03-09T01:00:00Z", 1, ""},
		{"", "7 days  ago", "2026-03-02T01:00:00Z", 1, ""},
		{"", "an hour ago", "2026-03-09T00:00:00Z", 1, ""},
		{"", "-2h", "2026-03-08T23:00:00Z", 1, ""},
		{"", "+7d", "2026-03-16T01:00:00Z", 1, ""},
		{"", "in 2 months", "2026-05-09T01:00:00Z", 1, ""},
		{newYork, "2026-03-01 14:30:15 UTC", "2026-03-01T14:30:15Z", time.Second, ""},
		{"", "2026-03-01 14:30:15 CET", "2026-03-01T13:30:15Z", time.Second, ""},
		{"", "2026-03-01 14:30:15 +0545", "2026-03-01T08:45:15Z", time.Second, ""},
		{"", "2026-03-01 14:30 europe/berlin", "2026-03-01T13:30:00Z", time.Minute, ""},
		{"asia/shanghai", "2026-03-01 14:30:15 CST", "2026-03-01T06:30:15Z", time.Second, ""},
		{"america/new york", "2026-11-01 01:30:00 EST", "2026-11-01T06:30:00Z", time.Second, ""},
		{"utc", "2026-03-01 14:30:15 CST", "", 0, "is ambiguous"},
		{"", "3/1/2026", "", 0, "is ambiguous"},
		{"", "01.03.26 14:30", "", 0, "is ambiguous"},
		{"", "in 2 days ago", "", 0, "is not a time"},
		{"", "3M", "", 0, "is not a time"},
		{"", "500ms", "", 0, "is not a time"},
		{"", "2026-03-01 25:00", "", 0, "is not a time"},
	} {
		zone, err := Zone("", test.zone)
		if err != nil {
			t.Fatal(err)
		}
		got, err := ParseTime(test.text, time.Date(2026, 3, 9, 1, 0, 0, 0, time.UTC).In(zone))
		if test.cause != "" {
			if err == nil || !strings.Contains(err.Error(), test.cause) {
				t.Errorf("%q in %s: got %v, want %q", test.text, zone, err, test.cause)
			}
		} else if err != nil || got.First.UTC().Format(time.RFC3339Nano) != test.first || got.Last.Sub(got.First)+1 != test.length {
			t.Errorf("%q in %s: got %v, %v; want %v from %s", test.text, zone, got, err, test.length, test.first)
		}
	}
}

func TestParsePoint(t *testing.T) {
	for text, want := range map[string]string{
		"": "present", "now": "present", "0": "0", "2026": "2026", "412-9f3a0c1d2b4e5f60": "412",
		"2026-03-01": "2026-03-01 23:59:59 UTC", "soon": "refused",
	} {
		point, err := ParsePoint(text, time.Now().UTC())
		got := "present"
		switch {
		case err != nil:
			got = "refused"
		case point.Seq != nil:
			got = strconv.FormatUint(*point.Seq, 10)
		case point.Time != nil:
			got = Time(point.Time, time.UTC)
		}
		if got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestZonesInAnyCaseAndTheTimesThatTheyPrint(t *testing.T) {
	for name := range strings.FieldsSeq(`UTC Europe/Berlin America/Port-au-Prince Africa/Dar_es_Salaam Europe/Isle_of_Man Etc/GMT+5
		Antarctica/McMurdo America/Argentina/Buenos_Aires US/Pacific EST5EDT Asia/Kolkata America/Sao_Paulo Australia/Sydney`) {
		zone, err := Zone(strings.ToLower(name))
		if err != nil || zone.String() != name {
			t.Fatalf("%s in lower case is %v, %v", name, zone, err)
		}
		for at := time.Date(2026, 1, 1, 0, 30, 15, 0, zone); at.Year() == 2026; at = at.Add(31 * 24 * time.Hour) {
			if got, err := ParseTime(Time(timestamppb.New(at), zone), at); err != nil || !got.First.Equal(at) {
				t.Errorf("%v is read back as %v, %v", at, got.First, err)
			}
		}
	}
}
