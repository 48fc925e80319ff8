package natsconn

import "testing"

func TestAServerOlderThanTheOldestTestedIsRefused(t *testing.T) {
	for version, accepted := range map[string]bool{
		"2.9.25": false, "2.12.0": false, "2.12.1-RC.1": false, "2.12.1": true, "2.12.15": true, "2.16.0-dev": true, "3.0.0": true,
	} {
		if err := checkVersion(version); (err == nil) != accepted {
			t.Errorf("%s gives %v", version, err)
		}
	}
}
