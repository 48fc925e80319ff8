package store

import (
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
)

// mongoURI is a connection string whose syntax has been checked.
type mongoURI struct {
	text string
	// database is the one in the path, if any.
	database string
	// srvHost and srvService name the SRV record of a mongodb+srv:// URI. Otherwise they are empty.
	srvHost, srvService string
}

// parseMongoURI asks no DNS server, so its errors are always mistakes in the text. The driver
// resolves a mongodb+srv:// URI as it parses, and gives one error for both kinds of failure.
// So it is given the same URI with the plain scheme.
func parseMongoURI(text string) (mongoURI, error) {
	parsed, plain := mongoURI{text: text}, text
	rest, isSRV := strings.CutPrefix(text, "mongodb+srv://")
	if isSRV {
		plain, parsed.srvService = withoutSRVOptions("mongodb://" + rest)
	}
	parts, err := connstring.ParseAndValidate(plain)
	if err != nil {
		return mongoURI{}, err
	}
	if err := options.Client().ApplyURI(plain).Validate(); err != nil { // This also reads the TLS files.
		return mongoURI{}, err
	}
	parsed.database = parts.Database
	if isSRV {
		if len(parts.RawHosts) != 1 || strings.Contains(parts.RawHosts[0], ":") {
			return mongoURI{}, errors.New("mongodb+srv:// takes one host name, with no port")
		}
		parsed.srvHost = parts.RawHosts[0]
	}
	return parsed, nil
}

// withoutSRVOptions removes the options that the plain scheme refuses, and returns the SRV service's name.
func withoutSRVOptions(uri string) (plain, service string) {
	service = "mongodb"
	hosts := strings.IndexByte(uri, '@') + 1 // A password may hold a question mark.
	path, query, _ := strings.Cut(uri[hosts:], "?")
	var kept []string
	for option := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		switch name, value, _ := strings.Cut(option, "="); strings.ToLower(name) {
		case "srvservicename":
			service = value
		case "srvmaxhosts":
		default:
			kept = append(kept, option)
		}
	}
	plain = uri[:hosts] + path
	if len(kept) > 0 {
		plain += "?" + strings.Join(kept, "&")
	}
	return plain, service
}
