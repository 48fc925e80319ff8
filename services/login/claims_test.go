package login

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type jsonClaims string

func (text jsonClaims) Claims(into any) error { return json.Unmarshal([]byte(text), into) }

// sourcesOf parses the members of one or more JSON objects, with | between the objects.
func sourcesOf(text string) (sources []claims) {
	for members := range strings.SplitSeq(text, "|") {
		sources = append(sources, claimsOf(jsonClaims(`{"sub":"s",`+members+`}`)))
	}
	return sources
}

func TestOnlyAnAddressThatTheIssuerVouchesForIsTaken(t *testing.T) {
	// Each row gives the address without TrustEmail, and then with it.
	for said, want := range map[string]string{
		`"email":"a@b","email_verified":true`:                  "a@b a@b",
		`"email":"a@b","email_verified":"true"`:                "a@b a@b",
		`"email":"a@b","xms_edov":true`:                        "a@b a@b",
		`"email":"a@b","xms_edov":"1"`:                         "a@b a@b",
		`"email":"a@b"`:                                        " a@b",
		`"upn":"a@b"`:                                          " a@b",
		`"preferred_username":"a@b"`:                           " ",
		`"email":"a@b","xms_edov":false`:                       " ",
		`"email":"a@b","email_verified":false,"xms_edov":true`: " ",
		`"email":"a@b","EMAIL_VERIFIED":true`:                  " a@b",
		`"email":"a@b"|"email":"a@b","email_verified":false`:   " ",
		`"email":"a@b"|"email":"c@d","email_verified":true`:    "c@d c@d",
	} {
		strict, _ := ClaimRules{}.identify(sourcesOf(said))
		trusting, _ := ClaimRules{TrustEmail: true}.identify(sourcesOf(said))
		if got := strict.Email + " " + trusting.Email; got != want {
			t.Errorf("%s gave %q, want %q", said, got, want)
		}
	}
}

func TestRequiredClaims(t *testing.T) {
	for _, row := range []struct {
		settings, said string
		accepted       bool
	}{
		{"hd=a.example", `"hd":"a.example"`, true},
		{"hd=a.example", `"hd":"a.example.org"`, false},
		{"hd=a.example", `"email":"x@a.example"`, false},
		{"hd=a.example hd=b.example", `"hd":"b.example"`, true},
		{"hd=a.example groups=staff", `"hd":"a.example"`, false},
		{"groups=staff", `"groups":["guests","staff"]`, true},
		{"groups=staff", `"name":"x"|"groups":["staff"]`, true},
		{"groups=staff", `"groups":[]|"groups":["staff"]`, false},
		{"realm_access.roles=boards", `"realm_access":{"roles":["boards"]}`, true},
		{"https://a.example/staff=true", `"https://a.example/staff":true`, true},
		{"org=12345678901234567891", `"org":12345678901234567891`, true},
		{"org=12345678901234567891", `"org":12345678901234567892`, false},
	} {
		required, err := ParseRequiredClaims(strings.Fields(row.settings))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := (ClaimRules{Required: required}).identify(sourcesOf(row.said)); (err == nil) != row.accepted {
			t.Errorf("%s with %s gave %v", row.settings, row.said, err)
		}
	}
	for _, setting := range []string{"hd", "hd=", "=x"} {
		if _, err := ParseRequiredClaims([]string{setting}); err == nil {
			t.Errorf("%q was accepted", setting)
		}
	}
}

func TestAnotherClaimCanIdentifyAPerson(t *testing.T) {
	rules := ClaimRules{Subject: "oid"}
	if identity, err := rules.identify(sourcesOf(`"oid":"o"`)); identity.Subject != "o" {
		t.Error(identity, err)
	}
	if _, err := rules.identify(sourcesOf(`"name":"x"`)); !strings.Contains(fmt.Sprint(err), `"oid" is missing`) {
		t.Error(err)
	}
}
