package api

import "strings"

// ValidID reports whether text may be an id: 1 to 64 ASCII letters, digits, "_" and "-".
func ValidID(text string) bool {
	for _, c := range []byte(text) {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			return false
		}
	}
	return text != "" && len(text) <= 64
}

// IDOf returns the id of the record at key: the key's last part.
func IDOf(key string) string { return key[strings.LastIndexByte(key, '/')+1:] }

// CardIDOf returns the card id in the key of a card, or of a record under a card. It returns "" for any other key.
func CardIDOf(key string) string {
	rest, ok := strings.CutPrefix(key, CardKey(""))
	if !ok {
		return ""
	}
	id, _, _ := strings.Cut(rest, "/")
	return id
}
