package rule

import (
	"slices"
	"testing"
	"time"
)

func TestSchedulesAcrossClockChanges(t *testing.T) {
	for _, c := range []struct {
		zone, schedule, after string
		want                  []string
	}{
		{"Europe/Berlin", "30 2 * * *", "2026-03-28T03:00:00+01:00", []string{"03-29 03:00 +02:00", "03-30 02:30 +02:00"}},
		{"Europe/Berlin", "30 2 * * *", "2026-10-24T03:00:00+02:00", []string{"10-25 02:30 +02:00", "10-26 02:30 +01:00"}},
		{"Europe/Berlin", "30 2 * * *", "2026-10-25T02:10:00+01:00", []string{"10-26 02:30 +01:00"}},
		{"Europe/Berlin", "0 2,3 * * *", "2026-03-29T00:00:00+01:00", []string{"03-29 03:00 +02:00", "03-30 02:00 +02:00"}},
		{"Europe/Berlin", "@hourly", "2026-10-25T01:30:00+02:00", []string{"10-25 02:00 +02:00", "10-25 02:00 +01:00", "10-25 03:00 +01:00"}},
		{"Europe/Berlin", "30 * * * *", "2026-03-29T01:00:00+01:00", []string{"03-29 01:30 +01:00", "03-29 03:30 +02:00"}},
		{"America/Santiago", "@daily", "2026-09-05T12:00:00-04:00", []string{"09-06 01:00 -03:00", "09-07 00:00 -03:00"}},
		{"Australia/Lord_Howe", "15 2 * * *", "2026-10-03T12:00:00+10:30", []string{"10-04 02:30 +11:00", "10-05 02:15 +11:00"}},
		{"Pacific/Apia", "0 9 * * *", "2011-12-29T10:00:00-10:00", []string{"12-31 00:00 +14:00", "12-31 09:00 +14:00"}},
		{"America/New_York", "0 9 1 1,7 *", "2040-08-01T00:00:00Z", []string{"01-01 09:00 -05:00", "07-01 09:00 -04:00"}},
		{"Asia/Kathmandu", "0 9 * * mon", "2026-03-01T00:00:00Z", []string{"03-02 09:00 +05:45", "03-09 09:00 +05:45"}},
		{"UTC", "0 0 29 feb *", "2026-03-01T00:00:00Z", []string{"02-29 00:00 +00:00"}},
	} {
		zone, zoneErr := time.LoadLocation(c.zone)
		at, timeErr := time.Parse(time.RFC3339, c.after)
		times, err := parseSchedule(c.schedule)
		if zoneErr != nil || timeErr != nil || err != nil {
			t.Fatal(zoneErr, timeErr, err)
		}
		var got []string
		for range c.want {
			at = times.next(at, zone)
			got = append(got, at.In(zone).Format("01-02 15:04 -07:00"))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q in %s after %s gives %q, want %q", c.schedule, c.zone, c.after, got, c.want)
		}
	}
}

func TestADailyScheduleComesOnceOnEachDay(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Havana", "America/Santiago", "Africa/Casablanca", "Antarctica/Troll"} {
		for _, text := range []string{"0 0 * * *", "30 0 * * *", "30 2 * * *", "59 23 * * *"} {
			zone, zoneErr := time.LoadLocation(name)
			times, err := parseSchedule(text)
			if zoneErr != nil || err != nil {
				t.Fatal(zoneErr, err)
			}
			day := time.Date(2040, 1, 1, 12, 0, 0, 0, zone)
			at := day.Add(-12*time.Hour - time.Second)
			for ; day.Year() < 2042; day = day.AddDate(0, 0, 1) {
				at = times.next(at, zone)
				if at.In(zone).YearDay() != day.YearDay() {
					t.Fatalf("%q in %s gives %v for %v", text, name, at.In(zone), day)
				}
			}
		}
	}
}
